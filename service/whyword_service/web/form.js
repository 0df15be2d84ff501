// The form, which describes one explain request, or several to set side by side.

import { element, fill, smallButton } from "./dom.js";
import { EXAMPLES, QUERY_AND_PASSAGE } from "./examples.js";
import { INSTANT_METHOD, methodsOf } from "./methods.js";

// Browsers open six connections to a host. Slow explanations must leave some for marking and striking.
const MOST_TRANSLATIONS = 3;
const ROOM_FOR_ANSWER = 220; // Pixels.

const form = document.querySelector("#request");
const fields = form.elements;
const pairField = fields.text_pair.closest("label");
const pairExample = smallButton("Query and passage", explainQueryAndPassage);
let models = [];

/** Prepare the form for the `served` models. `onRequests` gets a list of requests whenever it is sent. */
export function startForm(served, onRequests) {
  models = served;
  offer(fields.model, models.map(({ name }) => [name, name]));
  fields.compare.querySelector("[value=model]").disabled = models.length < 2;
  document.querySelector("#examples").append(pairExample);
  for (const { name, texts } of EXAMPLES) {
    document.querySelector("#examples").append(smallButton(name, () => explainInLanguages(texts)));
  }
  document.querySelector("#more").addEventListener("click", () => showOptions(fields.more.ariaExpanded === "false"));
  fields.samples.addEventListener("invalid", () => showOptions(true));
  form.addEventListener("input", refresh);
  form.addEventListener("change", ({ target }) => {
    if (target.tagName === "SELECT" && fields.text.value) form.requestSubmit();
  });
  form.addEventListener("keydown", ({ key, ctrlKey, metaKey }) => {
    if (key === "Enter" && (ctrlKey || metaKey)) form.requestSubmit();
  });
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    onRequests(requests());
    // On a small screen the answer would otherwise arrive out of sight.
    const hidesAnswer = form.getBoundingClientRect().bottom > innerHeight - ROOM_FOR_ANSWER;
    if (event.submitter && hidesAnswer) document.querySelector("#results").scrollIntoView();
  });
}

/** Send the form if it holds a text, and say whether it did. */
export function explainAgain() {
  if (fields.text.value) form.requestSubmit();
  return Boolean(fields.text.value);
}

/** Send an example that suits the chosen model. */
export function explainExample() {
  if (isReranker(named(fields.model.value))) explainQueryAndPassage();
  else explainTexts(Object.values(EXAMPLES[0].texts));
}

/** A reranker keeps its passage, since its score for a query alone means nothing. */
function explainInLanguages(texts) {
  const passage = fields.text_pair.value.trim() ? fields.text_pair.value : QUERY_AND_PASSAGE.passage;
  explainTexts(Object.values(texts), isReranker(named(fields.model.value)) ? passage : "");
}

function explainQueryAndPassage() {
  explainTexts([QUERY_AND_PASSAGE.query], QUERY_AND_PASSAGE.passage);
}

/** Fill in a text and its translations, and send the form. */
export function explainTexts([text, ...others], pair = "") {
  fields.text.value = text;
  fields.text_pair.value = pair;
  fields.translations.value = others.join("\n");
  if (others.length) fields.compare.value = "translations";
  else if (fields.compare.value === "translations") fields.compare.value = "";
  refresh();
  if (pair && !isReranker(named(fields.model.value))) showOptions(true);
  form.requestSubmit();
}

function showOptions(open) {
  fields.more.ariaExpanded = open;
  document.querySelector("#options").hidden = !open;
}

/** Make each choice fit those before it. */
function refresh() {
  const model = named(fields.model.value);
  const methods = methodsOf(model).map((method) => [method, method === INSTANT_METHOD ? `${method} (instant)` : method]);
  offer(fields.method, methods);
  offer(fields.second_method, methods.filter(([method]) => method !== fields.method.value));
  offer(fields.second_model, models.filter((other) => other !== model).map(({ name }) => [name, name]));
  const usualLabel = model.has_values ? "the first" : "the predicted one";
  offer(fields.label, [["", usualLabel], ...model.labels.map((label) => [label, label])]);
  offer(fields.scale, [["", "default"], ...scalesOf(model)]);
  placePairField(isReranker(model));
  const shown = { method: fields.second_method, model: fields.second_model, translations: fields.translations };
  for (const [kind, field] of Object.entries(shown)) field.closest("label").hidden = fields.compare.value !== kind;
  const tooMany = translations().length > MOST_TRANSLATIONS;
  fields.translations.setCustomValidity(tooMany ? `Give at most ${MOST_TRANSLATIONS} translations.` : "");
}

function scalesOf(model) {
  const probability = ["probability", "probability"];
  if (!model.has_values) return [["logit", "log-odds"], probability];
  return isReranker(model) ? [["value", "value"], probability] : [["value", "value"]];
}

/** A reranker needs its passage, so that field then stands below the query, and not among the options. */
function placePairField(belowText) {
  pairExample.hidden = !belowText;
  const isBelowText = pairField.parentElement === form;
  if (belowText === isBelowText) return;
  if (belowText) fields.text.closest("label").after(pairField);
  else document.querySelector("#options").append(pairField);
  if (!belowText && fields.text_pair.value) showOptions(true);
}

function offer(select, choices) {
  if (JSON.stringify(choices) === JSON.stringify([...select.options].map(({ value, text }) => [value, text]))) return;
  const chosen = select.value;
  fill(select, choices.map(([value, text]) => element("option", { value, selected: value === chosen }, text)));
}

function requests() {
  const first = { text: fields.text.value, model: fields.model.value, method: fields.method.value };
  if (fields.text_pair.value.trim()) first.text_pair = fields.text_pair.value;
  for (const [name, value, usual] of [
    ["label", fields.label.value, ""],
    ["importance", fields.importance.value, "absolute"],
    ["samples", fields.samples.valueAsNumber || null, null],
    ["scale", fields.scale.value, ""],
    ["long_text", fields.long_text.value, ""],
  ]) {
    if (value !== usual) first[name] = value;
  }
  const changes = {
    method: [{ method: fields.second_method.value }],
    model: [{ model: fields.second_model.value }],
    translations: translations().map((text) => ({ text })),
  };
  return [first, ...(changes[fields.compare.value] ?? []).map((change) => ({ ...first, ...change }))];
}

function translations() {
  if (fields.compare.value !== "translations") return [];
  return fields.translations.value.split("\n").filter((line) => line.trim());
}

const isReranker = ({ has_values, multi_label }) => has_values && multi_label;
const named = (name) => models.find((model) => model.name === name);
