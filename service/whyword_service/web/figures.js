// The parts of an explanation that only show it. The library's HTML has the same elements, in more technical words.

import { element, note } from "./dom.js";

const BARS = 8;
const OTHER_LABELS = 3;
const LEAST_DECIMAL = 0.01;
const SCALES = {
  logit: "Log-odds, or logits, say how sure the model is. 0 is an even chance, +2 is about 88% and −2 about 12%.",
  probability: "So +0.100 is ten percentage points.",
  value: "The value is the model's own output, as at the top of this card.",
};
const WHISKERS = "The thin lines and the ± show how uncertain each number is: one standard error.";

export const side = (score) => (score < 0 ? "ww-against" : "ww-for");
export const scoreOf = ({ score, error }) =>
  (score < 0 ? "−" : "+") + Math.abs(score).toFixed(3) + (error === undefined ? "" : ` ± ${error.toFixed(3)}`);
export const percent = (probability) => `${(100 * probability).toFixed(1)}%`;
export const stretch = (kind, from, to = from) => element("span", { class: kind, "--from": from, "--to": to });

/** To three decimals, or with an exponent where those would hide it. */
export const valueText = (value) =>
  value && Math.abs(value) < LEAST_DECIMAL ? value.toExponential(2).replace(/e-(\d)$/, "e-0$1") : value.toFixed(3);

/** The name that transformers makes up for a lone output says nothing to a reader. */
const targetName = (target, values) => (Object.keys(values).join() === "LABEL_0" ? "value" : target);

export const verdict = (prediction, others) => (prediction.values ? valueVerdict : labelVerdict)(prediction, others);

/** The label that the reader asked about comes first, also if the model gives another. */
export function verdictOnExplainedLabel({ label, prediction }) {
  if (prediction.values || chosenLabels(prediction).includes(label)) return verdict(prediction);
  const named = (name) => [element("bdi", {}, name), ` ${percent(prediction.probabilities[name])}`];
  const answers = chosenLabels(prediction).map((name, place) => [place > 0 && ", ", named(name)]);
  const answer = note("The model's answer is ", answers.length ? answers : "no label");
  const threshold = thresholdNote(prediction.thresholds ?? {}, [label]);
  return element("div", { class: "ww-verdict" }, element("b", {}, named(label)), answer, threshold);
}

/** A multi-label model may give several, or none. */
export const chosenLabels = ({ label, labels = [label] }) => labels;

function valueVerdict({ label, values, probabilities }, others = Infinity) {
  const named = (target) => [element("bdi", {}, targetName(target, values)), ` ${valueText(values[target])}`];
  const rest = [
    ...Object.keys(values).filter((target) => target !== label).map(named),
    ...Object.values(probabilities).map((sigmoid) => [`as a probability ${percent(sigmoid)}`]),
  ];
  const notes = rest.slice(0, others).map((parts) => note(parts));
  return element("div", { class: "ww-verdict" }, element("b", {}, named(label)), notes);
}

function labelVerdict({ label, labels = [label], probabilities, thresholds = {} }, others = OTHER_LABELS) {
  const named = (name) => [element("bdi", {}, name), ` ${percent(probabilities[name])}`];
  const rest = Object.keys(probabilities).filter((name) => !labels.includes(name));
  rest.sort((a, b) => probabilities[b] - probabilities[a]);
  const shownRest = rest.slice(0, others);
  return element(
    "div",
    { class: "ww-verdict" },
    labels.length ? labels.map((name) => element("b", {}, named(name))) : element("b", {}, "no label"),
    shownRest.map((name) => note(named(name))),
    thresholdNote(thresholds, [...labels, ...shownRest]),
  );
}

/** Nothing if all of these labels have the usual threshold. */
function thresholdNote(thresholds, labels) {
  const parts = labels
    .filter((name) => Object.hasOwn(thresholds, name))
    .flatMap((name, place) => [
      place ? ", " : "thresholds: ",
      element("bdi", {}, name),
      ` ${Number((100 * thresholds[name]).toPrecision(4))}%`,
    ]);
  return parts.length > 0 && note(parts);
}

/** Words speak for a label, and raise a value or its probability. */
function colourKeys(label, { scale }, { values }) {
  if (!values) return ["for", label, "against"];
  return ["raises", scale === "probability" ? "probability" : targetName(label, values), "lowers"];
}

export function legend({ label, words, settings, prediction }, ...more) {
  const [above, subject, below] = colourKeys(label, settings, prediction);
  const key = (kind, ...text) => element("span", { class: `ww-word ${kind}` }, text);
  return element(
    "div",
    { class: "ww-legend ww-note" },
    key("ww-for", `${above} `, element("bdi", {}, subject)),
    key("ww-against", below),
    words.some(({ score }) => score === null) && key("ww-unread", "not read by the model"),
    more,
  );
}

export function bars({ words, caption, settings }) {
  const top = words.filter(({ score }) => score !== null).sort((a, b) => a.rank - b.rank).slice(0, BARS);
  const low = Math.min(0, ...top.map(({ score, error = 0 }) => score - error));
  const width = Math.max(0, ...top.map(({ score, error = 0 }) => score + error)) - low || 1;
  const between = (kind, ...ends) => stretch(kind, ...ends.map((end) => (end - low) / width).sort((a, b) => a - b));
  const rows = top.map(({ text, segment, score, error }) =>
    element(
      "div",
      { class: "ww-row", role: "listitem" },
      element("bdi", { class: segment ? "ww-name ww-second" : "ww-name" }, text),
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
  const whiskers = top.some(({ error }) => error > 0) && ` ${WHISKERS}`;
  const details = element(
    "details",
    { class: "ww-note" },
    element("summary", {}, "What the numbers mean"),
    [caption, " ", SCALES[settings.scale], whiskers],
  );
  const second = top.some(({ segment }) => segment) && " A † marks the second text.";
  return element(
    "div",
    {},
    element("h2", { class: "ww-heading" }, "Top words"),
    element("div", { class: "ww-bars", role: "list" }, rows),
    element("p", { class: "ww-note" }, "The longer its bar, the more a word swayed the model.", second),
    details,
  );
}
