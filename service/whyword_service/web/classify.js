// The first view. Its form describes one explain request, or several to set side by side.

import { markStaleCards, showCards } from "./cards.js";
import { EXAMPLES, QUERY_AND_PASSAGE, languageOf } from "./examples.js";
import { isReranker, methodChoices } from "./models.js";
import { showOptions, startOptions, summariseOptions } from "./options.js";
import { ViewForm, linesOf, offer, offerModels } from "./view-form.js";

// Browsers open six connections to a host. Slow explanations must leave some for marking and striking.
const MOST_TRANSLATIONS = 3;
const CHOICES_SENT_IF_SET = ["label", "importance", "scale", "long_text", "precision"];

const form = document.querySelector("#request");
const fields = form.elements;
const pairField = fields.text_pair.closest("label");
let models = [];

export function startClassify(served) {
  models = served;
  offerModels(fields.model, models);
  fields.compare.querySelector("[value=model]").disabled = models.length < 2;
  startOptions();
  const viewForm = new ViewForm(form, {
    answer: document.querySelector("#results"),
    refresh,
    adapt,
    firstExample,
    send: () => showCards(requests()),
    markStale,
  });
  viewForm.addExample("Query and passage", () => QUERY_AND_PASSAGE).classList.add("for-rerankers");
  for (const { name, texts } of EXAMPLES) viewForm.addExample(name, () => exampleTexts(texts));
  fields.model.addEventListener("change", () => {
    if (holdsExampleForOtherModels()) viewForm.replaceTexts(firstExample());
  });
  fields.compare.addEventListener("change", (event) => {
    if (fields.compare.value !== "translations" || translations().length) return;
    event.stopPropagation(); // There is nothing to send yet, and a phone would scroll away from the new field.
    fields.translations.focus();
  });
  return {
    open: () => viewForm.open(),
    reopen: ({ text, text_pair, model }) => viewForm.reopen({ text, text_pair }, model),
  };
}

const named = (name) => models.find((model) => model.name === name);
const chosenModel = () => named(fields.model.value);

function firstExample() {
  return isReranker(chosenModel()) ? QUERY_AND_PASSAGE : exampleTexts(EXAMPLES[0].texts);
}

/** A reranker keeps its passage, since its value for a query alone means nothing. */
function exampleTexts(byLanguage) {
  const [text, ...translations] = Object.values(byLanguage);
  if (!isReranker(chosenModel())) return { text, translations };
  const passage = fields.text_pair.value.trim() ? fields.text_pair.value : QUERY_AND_PASSAGE.text_pair;
  return { text, translations, text_pair: passage };
}

function holdsExampleForOtherModels() {
  const [text, pair] = [fields.text.value, fields.text_pair.value];
  if (isReranker(chosenModel())) return Boolean(languageOf(text)) && !pair;
  return text === QUERY_AND_PASSAGE.text && pair === QUERY_AND_PASSAGE.text_pair;
}

/** Show the fields that the page has just filled. */
function adapt() {
  if (fields.translations.value) fields.compare.value = "translations";
  else if (fields.compare.value === "translations") fields.compare.value = "";
  if (fields.text_pair.value && !isReranker(chosenModel())) showOptions(true);
}

function refresh() {
  const model = chosenModel();
  const methods = methodChoices(model);
  offer(fields.method, methods);
  offer(fields.second_method, methods.filter(([method]) => method !== fields.method.value));
  offer(fields.second_model, models.filter((other) => other !== model).map(({ name }) => [name, name]));
  offerLabels(model);
  offer(fields.scale, scaleChoices(model));
  placePairField(isReranker(model));
  const shown = { method: fields.second_method, model: fields.second_model, translations: fields.translations };
  for (const [kind, field] of Object.entries(shown)) field.closest("label").hidden = fields.compare.value !== kind;
  const tooMany = translations().length > MOST_TRANSLATIONS;
  fields.translations.setCustomValidity(tooMany ? `Give at most ${MOST_TRANSLATIONS} translations.` : "");
  summariseOptions();
}

function offerLabels({ labels, has_values }) {
  const others = labels.length > 1 ? labels.map((label) => [label, label]) : [];
  offer(fields.label, [["", has_values ? "the first" : "the answer"], ...others]);
  fields.label.closest("label").hidden = !others.length;
}

function scaleChoices(model) {
  const probability = ["probability", "the probability"];
  if (!model.has_values) return [["", "default"], ["logit", "the odds"], probability];
  return isReranker(model) ? [["", "the value"], probability] : [["", "the value"]];
}

/** A reranker needs its passage, so that field then stands below the query, and not among the options. */
function placePairField(belowText) {
  if (belowText === form.classList.contains("reranking")) return;
  form.classList.toggle("reranking", belowText);
  fields.text.closest("label").firstChild.textContent = belowText ? "Query" : "Text, in any language";
  pairField.firstChild.textContent = belowText ? "Passage" : "Second text";
  if (belowText) fields.text.closest("label").after(pairField);
  else document.querySelector("#options").append(pairField);
}

function markStale() {
  const current = requests().map((request) => JSON.stringify(request));
  markStaleCards((request) => !current.includes(JSON.stringify(request)));
}

function requests() {
  const first = { text: fields.text.value, model: fields.model.value, method: fields.method.value };
  if (fields.text_pair.value.trim()) first.text_pair = fields.text_pair.value;
  if (fields.samples.value) first.samples = fields.samples.valueAsNumber;
  for (const name of CHOICES_SENT_IF_SET) {
    if (fields[name].value) first[name] = fields[name].value;
  }
  if (fields.compare.value === "method") return [first, { ...first, method: fields.second_method.value }];
  if (fields.compare.value === "model") return [first, fittedTo(named(fields.second_model.value), first)];
  return [first, ...translations().map((text) => ({ ...first, text }))];
}

/** The request for another model, without what that one lacks. Its card settles its label. */
function fittedTo(model, request) {
  const fitted = { ...request, model: model.name };
  if (!model.methods.includes(request.method)) fitted.method = "auto";
  if (!scaleChoices(model).some(([scale]) => scale === request.scale)) delete fitted.scale;
  return fitted;
}

function translations() {
  return fields.compare.value === "translations" ? linesOf(fields.translations) : [];
}
