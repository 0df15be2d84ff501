// The prediction for a text without its struck words.

import { call } from "./api.js";
import { element, note, smallButton } from "./dom.js";
import { percent, valueText, verdict } from "./figures.js";
import { follow } from "./following.js";
import { clear, marksOf } from "./marks.js";

const MOST_QUOTED = 3;

const quoted = ({ text }, place) => [place > 0 && ", ", "“", element("bdi", {}, text), "”"];

export function withoutStruck(explanation, signal) {
  const marks = marksOf(explanation);
  const node = element("div", { class: "without", role: "status" });

  function putBack() {
    node.closest(".panel").focus({ preventScroll: true });
    clear([marks], ["struck"]);
  }

  return follow(node, marks, ["struck"], signal, async (signal) => {
    if (!marks.struck.length) return null;
    const struck = marks.struck.map((index) => explanation.words[index]);
    return [await outcome(explanation, struck, signal), smallButton("Put back", putBack)];
  });
}

async function outcome(explanation, struck, signal) {
  const { text, text_pair, label, prediction } = explanation;
  const left = [text, text_pair]
    .filter(Boolean)
    .map((source, segment) => remove(source, struck.filter((word) => word.segment === segment)));
  if (left.some((rest) => !rest.trim())) return element("span", {}, "No word is left for the model to read.");
  const now = await predict(explanation, left, signal);
  const without = element("span", {}, "Without ", struck.length > MOST_QUOTED ? `${struck.length} words` : struck.map(quoted));
  if (now.values) return [without, verdict({ ...now, label }, 0), note(`It was ${valueText(prediction.value)}.`)];
  const [before, after] = [prediction, now].map(({ probabilities }) => percent(probabilities[label]));
  const change = now.label === label && !now.labels
    ? note(`It was ${before}.`)
    : note(element("bdi", {}, label), ` goes from ${before} to ${after}.`);
  return [without, verdict(now, 0), change];
}

async function predict({ options, settings: { long_text }, provenance: { model } }, texts, signal) {
  if (!options) {
    const request = { texts: [texts[1] ? texts : texts[0]], long_text, model };
    return (await call("v1/predict", request, { signal })).predictions[0];
  }
  const request = { question: texts[0], options, long_text, model };
  const { index, probabilities } = await call("v1/choose", request, { signal });
  return { label: options[index], probabilities: Object.fromEntries(options.map((name, at) => [name, probabilities[at]])) };
}

/** As the explainers delete words: the blanks around a gap become one, or none at an end of the text. */
function remove(source, words) {
  const points = [...source];
  const kept = [0, ...words.map(({ end }) => end)].map((from, gap) => points.slice(from, words[gap]?.start).join(""));
  return kept.reduce((before, after, gap) => {
    const [head, tail] = [before.trimEnd(), after.trimStart()];
    const apart = head && (head !== before || tail !== after) && (tail || gap < words.length);
    return head + (apart ? " " : "") + tail;
  });
}
