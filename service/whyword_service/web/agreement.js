// How well the reader's marks agree with an explanation. The service computes it from the scores, without the model.

import { call } from "./api.js";
import { element, note } from "./dom.js";
import { stretch } from "./figures.js";
import { follow } from "./following.js";
import { marksOf, rationaleOf } from "./marks.js";

// An AUC is often an exact half, such as 0.625. It rounds as in Python, so that every view shows one figure.
const TWO_PLACES = new Intl.NumberFormat("en", {
  minimumFractionDigits: 2,
  maximumFractionDigits: 2,
  roundingMode: "halfEven",
});
const rounded = (value) => TWO_PLACES.format(value.toFixed(30));

export function agreement(explanation, signal) {
  const marks = marksOf(explanation);
  const scores = explanation.words.map(({ score }) => score);
  const { importance, rbo_p, top_k } = explanation.settings;
  const metrics = element("div", { class: "agreement", "aria-live": "polite" });

  follow(metrics, marks, ["span", "rank"], signal, async (signal) => {
    const rationale = rationaleOf(marks);
    const request = { scores, rationale, importance, rbo_p, top_k };
    const reply = rationale && (await call("v1/agreement", request, { signal }));
    return [
      metric(reply, "roc_auc", {
        title: "Your marks",
        measure: "ROC AUC",
        meaning: "How often a word that you marked mattered more to the model than one that you did not.",
        missing: marks.span.length ? "Leave a word unmarked" : "Mark some words",
      }),
      metric(reply, "rbo_ext", {
        title: "Your ranking",
        measure: "RBO_EXT",
        meaning: `How far your ranking matches the model's top ${top_k}. First places count most.`,
        missing: "Rank some words",
      }),
    ];
  });
  return element("div", {}, element("h2", { class: "ww-heading" }, "Agreement with you"), metrics);
}

function metric(reply, name, { title, measure, meaning, missing }) {
  const [value, chance] = [reply?.agreement[name] ?? null, reply?.chance[name]];
  const known = value !== null;
  const figure = known ? element("b", { class: "ww-number" }, rounded(value)) : note(missing);
  const meter = [stretch("ww-fill", 0, value), stretch("ww-chance", chance)];
  return element(
    "div",
    { class: "ww-metric", "data-metric": name },
    element("div", { class: "ww-head" }, element("span", {}, title, " ", known && note(measure)), figure),
    element("div", { class: "ww-track ww-meter" }, known && meter),
    element("p", { class: "ww-note" }, meaning, known && ` 1 is best, and guessing scores ${rounded(chance)}, at the tick.`),
  );
}
