// The page's behaviour: what was typed, what the server said of it, and what the map shows.

import { $, aboutWord, aboutWords, showCandidates, showGuess, showWords } from "./answer.js";
import { Connection } from "./connection.js";
import { MapView } from "./map.js";

const TYPING_PAUSE_MS = 250;

const setting = JSON.parse($("setting").textContent);
const server = new Connection(document.body.dataset.version, { refused: fail, lost: fail, restored: resume, replaced: reload });
const map = new MapView($("map"), setting, {
  rest: () => Promise.all([loadGround(), loadSurface()]),
  tiles: (state) => ($("no-tiles").hidden = state !== "failed"),
});
let post = null; // the answer on show, with what was `asked`
let word = null; // the word whose own map is shown instead
let typing = 0;

const fields = [...document.querySelectorAll("[data-column]")];
const typed = () => Object.fromEntries(fields.map((field) => [field.dataset.column, field.value]));
const wordButtons = () => [...$("words").querySelectorAll("button")];
const isShown = (other) => Boolean(word) && other.word === word.word && other.column === word.column;
const isAnswered = () => JSON.stringify(post?.asked) === JSON.stringify(typed());

async function loadGround() {
  const ground = await server.ask("ground", map.view);
  if (ground) map.show({ ground });
}

async function loadSurface() {
  server.cancel("surface");
  const hasPlace = word ? word.alone : post?.best.pred_lat != null;
  if (!hasPlace || !setting.has_surface) return map.show({ bands: [] });
  const bands = await server.ask("surface", { ...map.view, post: word?.post ?? post.asked });
  if (bands) map.show({ bands });
}

async function locate() {
  clearTimeout(typing);
  server.cancel("answer");
  remember();
  const asked = typed();
  if (!server.isDown) $("problem").hidden = true;
  if (!Object.values(asked).some((value) => value.trim())) return show(null);
  setBusy(true);
  const answer = await server.ask("answer", { post: asked });
  if (answer) show({ asked, ...answer });
}

function setBusy(isBusy) {
  document.body.setAttribute("aria-busy", isBusy);
  $("busy").hidden = !isBusy;
}

function show(answer) {
  post = answer;
  setBusy(false);
  $("guess").hidden = !post;
  $("answer").hidden = post?.best.pred_lat == null;
  if (post) {
    showGuess(post);
    showWords(post, new Map(setting.fields), chooseWord);
    showCandidates(post, visit);
  }
  showOnMap(null);
}

/** Show one word's map, or with null the post's. */
function showOnMap(chosen) {
  word = chosen;
  wordButtons().forEach((button, at) => button.setAttribute("aria-pressed", isShown(post?.words[at])));
  $("showing").hidden = !word;
  $("shown-word").textContent = word?.word ?? "";
  $("about-word").textContent = word ? aboutWord(word) : post ? aboutWords(post) : "";
  const row = word ? word.alone : post?.best;
  const best = row?.pred_lat == null ? null : { lat: row.pred_lat, lon: row.pred_lon, km: row.radius_km ?? 0 };
  $("radius-key").hidden = !best?.km;
  map.show({ best, candidates: post && !word ? post.candidates : [], bands: [] });
  if (post && !word && !best) map.goHome();
  map.goToAnswer();
  loadSurface();
}

/** An answer to another text must not stay beside the error. */
function fail(message) {
  if ($("problem").textContent !== message) $("problem").textContent = message;
  $("problem").hidden = false;
  if (post && !isAnswered()) show(null);
  setBusy(false);
}

function resume() {
  loadGround();
  locate();
}

function reload() {
  remember();
  location.reload();
}

// The post is kept in the tab's history, not in the address, which servers and bookmarks would see.
// A word's map is a step in that history, so that Back returns to the post.
function remember() {
  history.replaceState({ asked: typed() }, "");
}

function recall() {
  if (!history.state) return;
  for (const field of fields) field.value = history.state.asked[field.dataset.column] ?? "";
  if (isAnswered()) showOnMap(post.words[history.state.word] ?? null);
  else locate();
}

function chooseWord(at) {
  if (isShown(post.words[at])) return leaveWord();
  history["word" in history.state ? "replaceState" : "pushState"]({ asked: post.asked, word: at }, "");
  showOnMap(post.words[at]);
  bringMapIntoView();
}

function leaveWord() {
  $("words").querySelector("[tabindex='0']").focus({ preventScroll: true });
  showOnMap(null);
  if ("word" in history.state) history.back();
}

function visit({ lat, lon }) {
  map.visit(lat, lon);
  bringMapIntoView();
}

/** On a phone the words and places lie below the map. */
function bringMapIntoView() {
  $("view").scrollIntoView({ block: "nearest" });
}

$("form").onsubmit = (event) => {
  event.preventDefault();
  locate();
};
$("form").oninput = () => {
  clearTimeout(typing);
  server.cancel("answer");
  setBusy(true);
  typing = setTimeout(locate, TYPING_PAUSE_MS);
};
$("form").onchange = () => isAnswered() || remember();
$("text").onkeydown = (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  locate();
};
for (const example of document.querySelectorAll(".example")) {
  example.onclick = () => {
    $("text").value = example.textContent;
    locate();
  };
}

// The words are one stop for Tab, and the arrow keys move among them.
$("words").addEventListener("focusin", ({ target }) => {
  for (const button of wordButtons()) button.tabIndex = button === target ? 0 : -1;
});
$("words").onkeydown = (event) => {
  const buttons = wordButtons();
  const [before, after] = [-1, 1].map((step) => buttons[buttons.indexOf(event.target) + step]);
  const [left, right] = getComputedStyle($("words")).direction === "rtl" ? [after, before] : [before, after];
  const moves = { ArrowLeft: left, ArrowRight: right, ArrowUp: before, ArrowDown: after, Home: buttons[0], End: buttons.at(-1) };
  if (!(event.key in moves) || event.altKey) return;
  event.preventDefault();
  moves[event.key]?.focus();
};
document.onkeydown = (event) => {
  if (event.key === "Escape" && word) leaveWord();
};
$("back").onclick = leaveWord;
$("zoom-in").onclick = () => map.zoom(2);
$("zoom-out").onclick = () => map.zoom(0.5);
$("home").onclick = () => map.goHome();
if (setting.tiles) {
  $("streets").onchange = () => map.showStreets($("streets").checked);
  $("streets").onchange();
}
window.onpopstate = recall;
recall();
