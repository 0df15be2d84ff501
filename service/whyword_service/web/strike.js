// The prediction for a text without its struck words.

import { call } from "./api.js";
import { element, note } from "./dom.js";
import { percent, valueText, verdict } from "./figures.js";
import { follow } from "./following.js";
import { marksOf } from "./marks.js";

export function withoutStruck(explanation, signal) {
  const { text, text_pair, words, label, prediction } = explanation;
  const marks = marksOf(explanation);

  return follow(element("div", { class: "without", role: "status" }), marks, ["struck"], signal, async (signal) => {
    if (!marks.struck.length) return null;
    const struck = marks.struck.map((index) => words[index]);
    const left = [text, text_pair]
      .filter(Boolean)
      .map((source, segment) => remove(source, struck.filter((word) => word.segment === segment)));
    if (left.some((rest) => !rest.trim())) return "No word is left for the model to read.";
    const now = await predict(explanation, left, signal);
    const what = struck.length > 1 ? `${struck.length} words` : ["“", element("bdi", {}, struck[0].text), "”"];
    if (now.values) {
      const was = note(`It was ${valueText(prediction.value)}.`);
      return [element("span", {}, "Without ", what), verdict({ ...now, label }, 0), was];
    }
    const [before, after] = [prediction, now].map(({ probabilities }) => percent(probabilities[label]));
    const change = now.label === label && !now.labels
      ? note(`It was ${before}.`)
      : note(element("bdi", {}, label), ` goes from ${before} to ${after}.`);
    return [element("span", {}, "Without ", what), verdict(now, 0), change];
  });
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
