// The search for the fewest deletions that change the label. What it finds is struck out.

import { call } from "./api.js";
import { element, fill, fillKeepingFocus, note, smallButton } from "./dom.js";
import { chosenLabels } from "./figures.js";
import { marksOf, onMarks, strikeOnly } from "./marks.js";
import { failure } from "./notices.js";
import { Progress } from "./progress.js";

/** It lasts until `closing` aborts. Null for a regression model, which has no label to change. */
export function counterfactualSearch(request, explanation, closing) {
  if (!Object.keys(explanation.prediction.probabilities).length) return null;
  const marks = marksOf(explanation);
  const node = element("div", { class: "search actions" });
  const outcome = note();
  outcome.role = "status";
  const button = smallButton(question(explanation), search);

  async function search() {
    const work = new AbortController();
    // No one knows how long it will take, so the bar gets no value.
    fillKeepingFocus(node, new Progress("Trying deletions", () => work.abort()).node);
    node.classList.add("busy");
    fill(outcome);
    let content = [button, outcome];
    try {
      const signal = AbortSignal.any([closing, work.signal]);
      const { counterfactual, warnings } = await call("v1/explain", searchRequest(request, explanation), { signal });
      if (counterfactual) strikeOnly(explanation, counterfactual.words);
      fill(outcome, finding(counterfactual, warnings));
      outcome.classList.toggle("of-struck", Boolean(counterfactual));
    } catch (error) {
      content = [button, failure(error, search)];
    }
    fillKeepingFocus(node, content);
    node.classList.remove("busy");
  }

  onMarks((changed, kinds) => {
    if (changed === marks && kinds.includes("struck") && outcome.classList.contains("of-struck")) fill(outcome);
  }, closing);
  return fill(node, button, outcome);
}

/** Scores only guide the search, so it leaves the method to `auto`, which is quick at any length. */
function searchRequest({ text, text_pair, options, model, long_text }, { label }) {
  return { text, text_pair, options, model, long_text, label, counterfactual: true };
}

function question({ label, prediction }) {
  const isPredicted = chosenLabels(prediction).includes(label);
  if (prediction.values) return isPredicted ? "What would make this a poor match?" : "What would make this a good match?";
  const quoted = ["“", element("bdi", {}, label), "”"];
  if (!isPredicted) return ["What would make it ", quoted, "?"];
  return prediction.labels ? ["What would take away ", quoted, "?"] : "What would change this answer?";
}

function finding(counterfactual, warnings) {
  const wasStopped = warnings.some(({ code }) => code === "counterfactual_stopped");
  if (!counterfactual) return `No deletion was found that does so${wasStopped ? " before the search had to end" : ""}.`;
  const count = counterfactual.words.length;
  if (count === 1) return "Deleting the one word that is struck out.";
  const doubt = wasStopped ? "The search ended early, so fewer may do." : "No fewer were found.";
  return `Deleting the ${count} words that are struck out. ${doubt}`;
}
