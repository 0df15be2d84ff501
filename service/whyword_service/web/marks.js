// What the reader did to each text. Marks belong to the text, so all explanations of it share them.

import { languageOf } from "./examples.js";
import { goldChoices } from "./gold.js";
import { keep, recall } from "./storage.js";

export const MOST_RANKED = 5;

const KINDS = ["span", "rank", "struck"];
const BLANKS = /[ \t\r\n\u00a0\u3000]+/g;

/** In the order in which they were first marked. */
let all = recall("marks", []);
/** For each text's marks, its earlier states, with the number of the step that ended each. */
const histories = new Map();
/** For each text that was removed, or lost all its marks at one stroke, what it had. */
const removed = new Map();
const changes = new EventTarget();
let stepCount = 0;

const exactKey = ({ text, text_pair, options }) => JSON.stringify([text, text_pair ?? null, options ?? null]);
export const evenBlanks = (text) => text?.replace(BLANKS, " ").trim();
const wordsKey = ({ text, text_pair, options }) => exactKey({ text: evenBlanks(text), text_pair: evenBlanks(text_pair), options });

/**
 * `span`, `rank` and `struck` are word indices, and `ranges` has the characters of each. A text that differs only in
 * its blanks has the same words, and takes over the marks.
 */
export function marksOf(explanation) {
  const exact = exactKey(explanation);
  const own = all.find((marks) => exactKey(marks) === exact);
  if (own) return own;
  const { text, text_pair, options } = explanation;
  const byWords = wordsKey(explanation);
  const alike = all.find((marks) => wordsKey(marks) === byWords);
  if (alike) {
    Object.assign(alike, { text, text_pair });
    locate(alike, explanation, Object.keys(alike.ranges));
    announce(alike, []);
    return alike;
  }
  const blank = { span: [], rank: [], struck: [], ranges: {}, gold: "" };
  all.push({ text, text_pair, options, language: languageOf(text), ...aboutModel(explanation), ...blank });
  return all.at(-1);
}

export const markedTexts = () => all.filter((marks) => rationaleOf(marks));
export const wasRemoved = (marks) => removed.has(marks);
/** Those that are marked, and those that can be restored. */
export const listedTexts = () => all.filter((marks) => rationaleOf(marks) || wasRemoved(marks));

/** As the API takes it, with each word given by `name`. Undefined if nothing is marked or ranked. */
export function rationaleOf({ span, rank }, name = (index) => index) {
  const parts = Object.entries({ span, rank }).filter(([, indices]) => indices.length);
  return parts.length ? Object.fromEntries(parts.map(([kind, indices]) => [kind, indices.map(name)])) : undefined;
}

/** Add words to a text's `kind` of marks, or remove them if it has them all. False if there is no room. */
export function toggle(explanation, kind, indices) {
  const marks = marksOf(explanation);
  const chosen = new Set(marks[kind]);
  const action = indices.every((index) => chosen.has(index)) ? "delete" : "add";
  for (const index of indices) chosen[action](index);
  if (kind === "rank" && chosen.size > MOST_RANKED) return false;
  if (!rationaleOf(marks)) {
    all = [...all.filter((other) => other !== marks), marks];
    if (!marks.gold) Object.assign(marks, aboutModel(explanation)); // The model may be another than at first sight.
  }
  locate(marks, explanation, indices);
  step([marks], { [kind]: kind === "rank" ? [...chosen] : [...chosen].sort((a, b) => a - b) });
  return true;
}

/** Strike out these words, and put back all others. */
export function strikeOnly(explanation, indices) {
  const marks = marksOf(explanation);
  locate(marks, explanation, indices);
  step([marks], { struck: indices });
}

/** Empty these `kinds` of marks in several texts, as one step. */
export function clear(texts, kinds = KINDS) {
  const emptied = Object.fromEntries(kinds.map((kind) => [kind, []]));
  const affected = [...new Set(texts)].filter((marks) => kinds.some((kind) => marks[kind].length));
  for (const marks of affected) {
    if (rationaleOf(marks) && !rationaleOf({ ...marks, ...emptied })) removed.set(marks, stateOf(marks));
  }
  step(affected, emptied);
}

/** Give a removed text its marks again. */
export const restore = (marks) => step([marks], removed.get(marks));

const lastStep = (marks) => histories.get(marks)?.at(-1)?.number ?? 0;
export const canUndo = (texts) => texts.some(lastStep);

/** Take back the latest step that changed any of these texts. */
export function undo(texts) {
  if (!canUndo(texts)) return;
  const latest = Math.max(...texts.map(lastStep));
  for (const marks of new Set(texts)) {
    if (lastStep(marks) === latest) change(marks, histories.get(marks).pop().before);
  }
}

/** Set a text's `language` or `gold`. */
export function describe(marks, fields) {
  Object.assign(marks, fields);
  save();
}

/** `listener` gets a text's marks and the kinds that changed, until `signal` aborts. */
export function onMarks(listener, signal) {
  changes.addEventListener("change", ({ detail }) => listener(...detail), { signal });
}

const aboutModel = (explanation) => ({ model: explanation.provenance.model, ...goldChoices(explanation) });
const stateOf = (marks, kinds = KINDS) => Object.fromEntries(kinds.map((kind) => [kind, marks[kind]]));

function locate(marks, { words }, indices) {
  for (const index of indices) {
    const { start, end, segment } = words[index];
    marks.ranges[index] = segment ? { start, end, segment } : { start, end };
  }
}

function step(texts, state) {
  stepCount += 1;
  for (const marks of texts) {
    if (!histories.has(marks)) histories.set(marks, []);
    histories.get(marks).push({ number: stepCount, before: stateOf(marks, Object.keys(state)) });
    change(marks, state);
  }
}

function change(marks, state) {
  const before = stateOf(marks);
  Object.assign(marks, state);
  if (rationaleOf(marks)) removed.delete(marks);
  else if (before.span.length + before.rank.length > 1) removed.set(marks, before);
  announce(marks, Object.keys(state));
}

function announce(marks, kinds) {
  save();
  changes.dispatchEvent(new CustomEvent("change", { detail: [marks, kinds] }));
}

function save() {
  const isMarked = (marks) => KINDS.some((kind) => marks[kind].length);
  const isDescribed = ({ text, language, gold }) => gold !== "" || language !== languageOf(text);
  keep("marks", all.filter((marks) => isMarked(marks) || isDescribed(marks)));
}
