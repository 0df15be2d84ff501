// Statements in the order of their pseudo-log-likelihood, with each word's share of it.

import { call } from "./api.js";
import { element, note } from "./dom.js";
import { STATEMENTS } from "./examples.js";
import { OFTEN_WRONG, startListForm } from "./list-form.js";
import { warning } from "./notices.js";
import { linesOf } from "./view-form.js";

const CAPTION =
  "Each word is hidden in turn, and the model guesses it. The nearer a number is to 0, the more the model expected that " +
  "word, and the paler it is. A statement's number is their sum, so short statements have an edge. ";

const form = document.querySelector("#statements");
const fields = form.elements;
const signed = (value) => value.toFixed(1).replace(/^-(?=0\.0$)/, "").replace("-", "−");

export function startProbe(models) {
  async function ask(signal) {
    const request = { statements: linesOf(fields.statements), masking: fields.masking.value, model: fields.model.value };
    const { statements } = await call("v1/probe", request, { signal });
    const least = statements.flatMap(({ words }) => words).reduce((low, word) => Math.min(low, word.log_likelihood), 0);
    const items = statements.toSorted((a, b) => a.rank - b.rank).map((statement) => item(statement, least || -1));
    return [
      element("ol", { class: "ranking", "aria-label": "Statements, likeliest first" }, items),
      element("p", { class: "ww-note" }, CAPTION, OFTEN_WRONG),
    ];
  }

  const answer = document.querySelector("#ranking");
  return startListForm(form, { models, examples: STATEMENTS, list: fields.statements, fewest: 1, answer, ask });
}

function item({ text, rank, log_likelihood, words, warnings }, least) {
  const points = [...text]; // Offsets count code points.
  const parts = words.flatMap((word, index) => {
    const tinted = { class: "ww-word ww-against", "--strength": (word.log_likelihood / least).toFixed(3) };
    const gap = points.slice(words[index - 1]?.end ?? 0, word.start).join("");
    return [gap, element("span", { ...tinted, "data-share": signed(word.log_likelihood) }, word.text)];
  });
  return element(
    "li",
    { class: rank === 1 && "best" },
    element("span", { class: "place" }, `${rank}`),
    element("div", {}, element("div", { class: "ww-text", dir: "auto" }, parts), warnings.map(warning)),
    element("span", { class: "ww-number" }, element("b", {}, signed(log_likelihood)), rank === 1 && note("likeliest")),
  );
}
