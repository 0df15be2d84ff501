// The parts of an explanation that only show it. The library's HTML has the same elements.

import { element, note } from "./dom.js";

const BARS = 8;
const OTHER_LABELS = 3;

export const side = (score) => (score < 0 ? "ww-against" : "ww-for");
export const scoreOf = ({ score, error }) =>
  (score < 0 ? "−" : "+") + Math.abs(score).toFixed(3) + (error === undefined ? "" : ` ± ${error.toFixed(3)}`);
export const percent = (probability) => `${(100 * probability).toFixed(1)}%`;
export const stretch = (kind, from, to = from) => element("span", { class: kind, "--from": from, "--to": to });

export function verdict({ label, labels = [label], probabilities }, others = OTHER_LABELS) {
  const named = (name) => [element("bdi", {}, name), ` ${percent(probabilities[name])}`];
  const rest = Object.keys(probabilities).filter((name) => !labels.includes(name));
  rest.sort((a, b) => probabilities[b] - probabilities[a]);
  return element(
    "div",
    { class: "ww-verdict" },
    labels.length ? labels.map((name) => element("b", {}, named(name))) : element("b", {}, "no label"),
    rest.slice(0, others).map((name) => note(named(name))),
  );
}

export function legend({ label, words }, ...more) {
  const key = (kind, ...text) => element("span", { class: `ww-word ${kind}` }, text);
  return element(
    "div",
    { class: "ww-legend ww-note" },
    key("ww-for", "for ", element("bdi", {}, label)),
    key("ww-against", "against"),
    words.some(({ score }) => score === null) && key("ww-unread", "not read by the model"),
    more,
  );
}

export function bars({ words, caption }) {
  const top = words.filter(({ score }) => score !== null).sort((a, b) => a.rank - b.rank).slice(0, BARS);
  const low = Math.min(0, ...top.map(({ score, error = 0 }) => score - error));
  const width = Math.max(0, ...top.map(({ score, error = 0 }) => score + error)) - low || 1;
  const between = (kind, ...ends) => stretch(kind, ...ends.map((end) => (end - low) / width).sort((a, b) => a - b));
  const rows = top.map(({ text, score, error }) =>
    element(
      "div",
      { class: "ww-row", role: "listitem" },
      element("bdi", { class: "ww-name" }, text),
      element(
        "div",
        { class: "ww-track" },
        between(`ww-bar ${side(score)}`, 0, score),
        between("ww-axis", 0),
        error > 0 && between("ww-whisker", score - error, score + error),
      ),
      element("span", { class: "ww-number" }, scoreOf({ score, error })),
    ),
  );
  const whiskers = top.some(({ error }) => error > 0) && " Whiskers are one standard error.";
  return element(
    "div",
    {},
    element("h2", { class: "ww-heading" }, "Top words"),
    element("div", { class: "ww-bars", role: "list" }, rows),
    element("p", { class: "ww-note" }, caption, whiskers),
  );
}

export function warning({ code, message }) {
  return element("div", { class: "ww-notice" }, element("b", {}, "Warning."), isolated(message), note(code));
}

/** Nothing for work that was called off. */
export function failure({ name, code, message }, ...more) {
  if (name === "AbortError") return null;
  const parts = [element("b", {}, "Error."), isolated(message), note(code), more];
  return element("div", { class: "ww-notice ww-failed", role: "alert" }, parts);
}

/** Messages quote the user's words, and right-to-left ones would reorder the sentence around them. */
function isolated(message) {
  return ` ${message} `.split(/(?<= )('[^']+')/).map((part, place) => (place % 2 ? element("bdi", {}, part) : part));
}
