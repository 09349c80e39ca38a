// The page's behaviour. Whatever comes from a post or a model is set as text, never as markup.

import { MapView, kmText } from "./map.js";

const $ = (id) => document.getElementById(id);
const setting = JSON.parse($("setting").textContent);
const map = new MapView($("map"), setting, () => Promise.all([loadGround(), loadSurface()]));
const requests = {};
let post = null; // the text that was last located, with its answer
let word = null; // the word whose own map is shown instead
let typing = 0;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Ask the server. The answer is null if it failed, or if a later request has replaced it. */
async function ask(path, body) {
  const mine = (requests[path] = Symbol());
  try {
    const headers = { "Content-Type": "application/json" };
    const response = await fetch(`page/${path}`, { method: "POST", headers, body: JSON.stringify(body) });
    if (response.status === 413) throw new Error("That text is too long for this server.");
    const answer = await response.json();
    if (!response.ok) throw new Error(answer.detail);
    return requests[path] === mine ? answer : null;
  } catch (error) {
    $("problem").textContent = error instanceof TypeError ? "The server does not answer." : error.message;
    $("problem").hidden = false;
    return null;
  }
}

async function loadGround() {
  const ground = await ask("ground", map.view);
  if (ground) map.show({ ground });
}

async function loadSurface() {
  requests.surface = null;
  if (!post || !setting.has_surface) return map.show({ bands: [] });
  const bands = await ask("surface", { ...map.view, text: word?.word ?? post.text });
  if (bands) map.show({ bands });
}

async function locate() {
  clearTimeout(typing);
  const text = $("text").value;
  $("problem").hidden = true;
  requests.answer = null;
  const answer = text.trim() ? await ask("answer", { text }) : undefined;
  if (answer === null) return;
  post = answer && { text, ...answer };
  $("answer").hidden = !post;
  if (post) showAnswer(post);
  await choose(null);
}

/** Show one word's map, or with null the post's. */
async function choose(chosen) {
  word = chosen;
  for (const button of $("words").children) button.setAttribute("aria-pressed", button.textContent === word?.word);
  $("showing").hidden = !word;
  $("shown-word").textContent = word?.word ?? "";
  $("about-word").textContent = word ? aboutWord(word) : post ? aboutWords(post.words) : "";
  const best = word ? (word.lat == null ? null : word) : post?.best;
  $("radius-key").hidden = !best?.radius_km;
  map.show({ best, candidates: post && !word ? post.candidates : [] });
  if (best) map.reveal(best.lat, best.lon);
  await loadSurface();
}

function showAnswer({ best, candidates, words }) {
  const { lat, lon, town, nearest_town_km: km } = best;
  $("town").textContent = km > 60 ? `${kmText(km)} from ${town}` : `Near ${town}`;
  $("details").textContent = [
    [best.region, best.country].filter(Boolean).join(", "),
    `${lat.toFixed(4)}, ${lon.toFixed(4)}` + (best.radius_km ? ` · within ${kmText(best.radius_km)}, 9 times in 10` : ""),
    best.pred_label && `Label: ${best.pred_label}`,
  ].filter(Boolean).join("\n");

  const strength = (each) => each.pull ?? each.shift_km ?? 0;
  const strongest = Math.max(setting.has_surface ? 0.02 : 1e-9, ...words.map((each) => Math.abs(strength(each))));
  $("words").replaceChildren(
    ...words.map((each) => {
      const button = element("button", { type: "button", title: aboutWord(each) }, each.word);
      const share = strength(each) / strongest;
      if (each.lat == null && Math.abs(share) < 0.02) button.className = "unknown";
      else button.style.background = `color-mix(in srgb, ${share < 0 ? "#7fb2e0" : "#f6904e"} ${100 * Math.abs(share) ** 0.7}%, #f4f5f6)`;
      button.onclick = () => {
        choose(word?.word === each.word ? null : each);
        bringMapIntoView();
      };
      return button;
    }),
  );

  const isAbroad = candidates.some((each) => each.country !== best.country);
  $("runners-up").hidden = !candidates.length;
  $("candidates").replaceChildren(
    ...candidates.map((each, rank) => {
      const name = each.town + (isAbroad ? `, ${each.country}` : "");
      const cells = [element("b", {}, rank + 1), element("span", {}, name), element("span", {}, percent(each.probability))];
      const button = element("button", { type: "button" }, ...cells);
      button.onclick = () => {
        map.visit(each.lat, each.lon, 4);
        bringMapIntoView();
      };
      button.style.setProperty("--share", `${100 * each.probability}%`);
      return element("li", {}, button);
    }),
  );
}

/** On a phone the words and places lie below the map. */
function bringMapIntoView() {
  $("view").scrollIntoView({ block: "nearest" });
}

function percent(share) {
  return share > 0.99 ? ">99%" : `${Math.round(100 * share)}%`;
}

function aboutWords(words) {
  if (words.every((each) => each.lat == null)) return "The model knows none of these words, so this is a guess.";
  const colours = setting.has_surface ? "Orange words pull towards the best guess, blue ones away." : "The darker a word, the more it moves the best guess.";
  return `${colours} Choose one to see its own map.`;
}

function aboutWord({ word: text, pull, shift_km: shift, town }) {
  if (shift === undefined) return `“${text}” is not among this long text's most telling words.`;
  const points = Math.abs(100 * (pull ?? 0)).toFixed(1);
  return [
    town ? `Alone, “${text}” points near ${town}.` : `The model does not know “${text}”.`,
    points > 0 && `It ${pull > 0 ? "raises" : "lowers"} the chance of the best guess's surroundings by ${points} percentage points.`,
    shift > 0 && `Without it, the guess moves ${kmText(shift)}.`,
  ].filter(Boolean).join(" ");
}

$("form").onsubmit = (event) => {
  event.preventDefault();
  locate();
};
$("text").oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(locate, 250);
};
$("text").onkeydown = (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  locate();
};
document.onkeydown = (event) => {
  if (event.key === "Escape" && word) choose(null);
};
for (const example of document.querySelectorAll(".example")) {
  example.onclick = () => {
    $("text").value = example.textContent;
    locate();
  };
}
$("back").onclick = () => {
  $("words").querySelector("[aria-pressed=true]").focus({ preventScroll: true });
  choose(null);
};
$("zoom-in").onclick = () => map.zoom(2);
$("zoom-out").onclick = () => map.zoom(0.5);
$("home").onclick = () => map.goHome();
if (setting.tiles) {
  $("streets").onchange = () => map.show({ streets: $("streets").checked });
  $("streets").onchange();
}
