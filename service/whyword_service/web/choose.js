// A question with options: each one's probability, and a way to explain any of them.

import { call } from "./api.js";
import { markStaleCards, showCards } from "./cards.js";
import { element } from "./dom.js";
import { QUESTIONS } from "./examples.js";
import { percent, stretch } from "./figures.js";
import { OFTEN_WRONG, startListForm } from "./list-form.js";
import { evenBlanks } from "./marks.js";
import { methodChoices } from "./models.js";
import { warning } from "./notices.js";
import { reveal } from "./reveal.js";
import { keep, recall } from "./storage.js";
import { linesOf, offer } from "./view-form.js";

const form = document.querySelector("#question");
const fields = form.elements;
/** The option that the reader picked, and its question. It outlasts a change of model or method. */
let picked = recall("picked", null);

export function startChoose(models) {
  const view = startListForm(form, {
    models,
    examples: QUESTIONS,
    list: fields.options,
    fewest: 2,
    answer: document.querySelector("#choice"),
    ask: (signal) => ask(signal, () => view.markStale()),
    refresh: () => offer(fields.method, methodChoices(models.find(({ name }) => name === fields.model.value))),
    onStale: (isStale) => markStaleCards(() => isStale),
  });
  return { ...view, reopen: ({ text, options, model }) => view.reopen({ question: text, options }, model) };
}

async function ask(signal, markStale) {
  showCards([]);
  const [text, options] = [fields.question.value, [...new Set(linesOf(fields.options))]];
  const [model, method] = [fields.model.value, fields.method.value];
  const question = evenBlanks(text);
  const { index, probabilities, warnings } = await call("v1/choose", { question: text, options, model }, { signal });

  function explain(option) {
    rows.forEach((row, place) => (row.querySelector("button").ariaPressed = options[place] === option));
    showCards([{ text, options, model, method, ...(option !== options[index] && { label: option }) }]);
  }

  function pick(option) {
    picked = { question, option };
    keep("picked", picked);
    explain(option);
    markStale();
    reveal(document.querySelector("#results"));
  }

  const rows = options.map((option, place) =>
    optionRow(option, probabilities[place], { isBest: place === index, onPick: question ? () => pick(option) : null }),
  );
  const isPickKept = picked?.question === question && options.includes(picked.option);
  if (question) explain(isPickKept ? picked.option : options[index]);
  const hint = question ? "Pick an option to see which words of the question speak for it. " : "";
  return [
    element(
      "div",
      {},
      element("div", { class: "ww-bars options", role: "list", "aria-label": "Options" }, rows),
      element("p", { class: "ww-note" }, hint, OFTEN_WRONG),
    ),
    !question && warnings.map(warning), // Otherwise the explanation has them.
  ];
}

function optionRow(option, probability, { isBest, onPick }) {
  return element(
    "div",
    { class: isBest ? "ww-row best" : "ww-row", role: "listitem" },
    element("button", { type: "button", disabled: !onPick && "", onclick: onPick }, element("bdi", {}, option)),
    element("div", { class: "ww-track" }, stretch("ww-bar", 0, probability)),
    element("span", { class: "ww-number" }, percent(probability)),
  );
}
