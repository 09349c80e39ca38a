// The answer in words. Whatever comes from a post or a model is set as text, never as markup.

import { kmText, shareOfGlobe } from "./geometry.js";

const NEAR_KM = 60;
const SURELY_INSIDE = 0.95;
const WIDE_SHARE = 0.1; // of the globe, from which kilometres tell a reader little

export const $ = (id) => document.getElementById(id);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function percent(share) {
  if (share > 0.99) return ">99%";
  return share < 0.005 ? "<1%" : `${Math.round(100 * share)}%`;
}

const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** A row of `locate` as "near Sitges", or "230 km from Sitges". */
function whereabouts({ nearest_town: town, nearest_town_km: km }) {
  return km > NEAR_KM ? `${kmText(km)} from ${town}` : `near ${town}`;
}

export function showGuess({ best, is_guess: isGuess, is_elsewhere: isElsewhere }) {
  const { pred_lat: lat, pred_lon: lon, radius_km: radius } = best;
  if (lat === null) {
    $("town").textContent = "No place";
    $("details").textContent = "This post names no place that the model knows.";
    return;
  }
  // "Near Madrid" would be a false headline for a post that names Spain, or that comes from abroad.
  const near = whereabouts(best);
  const headline = isElsewhere ? "Probably from elsewhere" : best.named_place && `“${best.named_place}”`;
  $("town").textContent = headline || capitalised(near);
  const place = [headline && near, best.nearest_region, best.nearest_country].filter(Boolean).join(", ");
  const share = shareOfGlobe(radius);
  $("details").textContent = [
    `${isElsewhere ? `If not: ${place}` : capitalised(place)} · ${lat.toFixed(4)}, ${lon.toFixed(4)}`,
    radius && `Within ${kmText(radius)}, 9 times in 10` + (share > WIDE_SHARE ? `: ${percent(share)} of the globe` : ""),
    best.p_inside != null && `Chance that it is from the model's area: ${percent(best.p_inside)}`,
    best.pred_label && `Label: ${best.pred_label}`,
    isGuess && !isElsewhere && "The model knows none of these words, so this is a guess.",
  ].filter(Boolean).join("\n");
}

export function showWords({ words, word_count: count }, labels, onChoose) {
  $("words-heading").textContent = count > words.length ? `${words.length} words that matter most, of ${count.toLocaleString("en")}` : "Words";
  const strength = (word) => word.pull ?? word.shift_km ?? 0;
  const least = words.some((word) => "pull" in word) ? 0.02 : 1e-9;
  const strongest = Math.max(least, ...words.map((word) => Math.abs(strength(word))));
  $("words").replaceChildren(
    ...words.flatMap((word, at) => {
      const button = element("button", { type: "button", title: aboutWord(word), tabIndex: at ? -1 : 0 }, word.word);
      const share = strength(word) / strongest;
      if (!word.alone && Math.abs(share) < 0.02) button.className = "unknown";
      else button.style.background = `color-mix(in srgb, ${share < 0 ? "#7fb2e0" : "#f6904e"} ${100 * Math.abs(share) ** 0.7}%, #f4f5f6)`;
      button.onclick = () => onChoose(at);
      const beginsField = labels.has(word.column) && word.column !== words[at - 1]?.column;
      return beginsField ? [element("small", {}, labels.get(word.column)), button] : button;
    }),
  );
}

export function showCandidates({ best, candidates }, onChoose) {
  const mayBeElsewhere = (best.p_inside ?? 1) < SURELY_INSIDE;
  $("runners-up").firstElementChild.textContent = `Likeliest places, ${mayBeElsewhere ? "if it is from the model's area" : "with their surroundings"}`;
  $("runners-up").hidden = !candidates.length;
  $("candidates").replaceChildren(
    ...candidates.map((place, rank) => {
      const cells = [element("b", {}, rank + 1), element("span", {}, place.name), element("span", {}, percent(place.probability))];
      const button = element("button", { type: "button", onclick: () => onChoose(place) }, ...cells);
      button.style.setProperty("--share", `${100 * place.probability}%`);
      return element("li", {}, button);
    }),
  );
}

export function aboutWords({ words, word_count: count }) {
  if (count === null) return "The whole text was located, but it is too long to weigh word by word.";
  if (!words.some((word) => word.alone || word.pull || word.shift_km)) return "";
  const colours = "pull" in words[0] ? "Orange words pull towards the best guess, blue ones away." : "The darker a word, the more it moves the best guess.";
  return `${colours} Choose one to see its own map.`;
}

export function aboutWord({ word, pull, shift_km: shift, alone }) {
  const points = Math.abs(100 * (pull ?? 0)).toFixed(1);
  return [
    alone ? `Alone, “${word}” points ${whereabouts(alone)}.` : `Alone, “${word}” tells the model nothing.`,
    points > 0 && `It ${pull > 0 ? "raises" : "lowers"} the chance of the best guess's surroundings by ${points} percentage points.`,
    shift > 0 && `Without it, the guess moves ${kmText(shift)}.`,
    shift === null && "Without it, the post names no place.",
  ].filter(Boolean).join(" ");
}
