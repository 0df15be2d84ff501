// What the reader did to each text. Marks belong to the text, so all explanations of it share them.

import { languageOf } from "./examples.js";
import { keep, recall } from "./storage.js";

export const MOST_RANKED = 5;

const keyOf = ({ text, text_pair, options }) => JSON.stringify([text, text_pair ?? null, options ?? null]);
const all = new Map(recall("marks", []).map((marks) => [keyOf(marks), marks]));
const changes = new EventTarget();

/** `span`, `rank` and `struck` are word indices, and `ranges` has the characters of each. */
export function marksOf(explanation) {
  const { text, text_pair, options } = explanation;
  if (!all.has(keyOf(explanation))) {
    const labels = Object.keys(explanation.prediction.probabilities);
    const blank = { span: [], rank: [], struck: [], ranges: {}, gold: "" };
    all.set(keyOf(explanation), { text, text_pair, options, labels, language: languageOf(text), ...blank });
  }
  return all.get(keyOf(explanation));
}

export const markedTexts = () => [...all.values()].filter((marks) => rationaleOf(marks));

/** As the API takes it, with each word given by `name`. Undefined if nothing is marked or ranked. */
export function rationaleOf({ span, rank }, name = (index) => index) {
  const parts = Object.entries({ span, rank }).filter(([, indices]) => indices.length);
  return parts.length ? Object.fromEntries(parts.map(([kind, indices]) => [kind, indices.map(name)])) : undefined;
}

/** Add words to a text's `kind` of marks, or remove them if it has them all. False if there is no room. */
export function toggle(explanation, kind, indices) {
  const marks = marksOf(explanation);
  if (!rationaleOf(marks)) {
    // Texts are listed as they were first marked. Their replies arrive in any order.
    all.delete(keyOf(marks));
    all.set(keyOf(marks), marks);
  }
  const chosen = new Set(marks[kind]);
  const action = indices.every((index) => chosen.has(index)) ? "delete" : "add";
  for (const index of indices) {
    const { start, end, segment } = explanation.words[index];
    marks.ranges[index] = segment ? { start, end, segment } : { start, end };
    chosen[action](index);
  }
  if (kind === "rank" && chosen.size > MOST_RANKED) return false;
  marks[kind] = kind === "rank" ? [...chosen] : [...chosen].sort((a, b) => a - b);
  announce(marks, [kind]);
  return true;
}

export function clear(marks) {
  Object.assign(marks, { span: [], rank: [], struck: [] });
  announce(marks, ["span", "rank", "struck"]);
}

/** Set a text's `language` or `gold`. */
export function describe(marks, fields) {
  Object.assign(marks, fields);
  keep("marks", markedTexts());
}

/** `listener` gets a text's marks and the kinds that changed, until `signal` aborts. */
export function onMarks(listener, signal) {
  changes.addEventListener("change", ({ detail }) => listener(...detail), { signal });
}

function announce(marks, kinds) {
  keep("marks", markedTexts());
  changes.dispatchEvent(new CustomEvent("change", { detail: [marks, kinds] }));
}
