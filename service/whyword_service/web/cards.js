// The cards of explanations on screen. All explain one label where they can, so that a colour has one meaning.

import { call } from "./api.js";
import { fill } from "./dom.js";
import { marksOf } from "./marks.js";
import { INSTANT_METHOD } from "./models.js";
import { Panel } from "./panel.js";
import { showStale } from "./stale.js";
import { refreshTools, startTools } from "./tools.js";

let models = [];
let panels = [];

export function startCards(served) {
  models = served;
  startTools(() => panels.filter(({ explanation }) => explanation).map(({ explanation }) => marksOf(explanation)));
}

/** A card for each request. The first one's label is that of all whose model has it. */
export function showCards(requests) {
  for (const panel of panels) panel.close();
  const [first] = requests;
  let meaningOfBlue = null;

  async function settleLabel(request, signal) {
    if (request === first) return request;
    const { label: chosenLabel, ...unlabelled } = request;
    const label = chosenLabel ?? (await predictedLabel(first, signal));
    if (label === null) return request;
    meaningOfBlue ??= meaning(first.model, label);
    const ownName = modelOf(request).labels.find((name) => meaning(request.model, name) === meaningOfBlue);
    return ownName ? { ...unlabelled, label: ownName } : unlabelled;
  }

  function needsOwnColours({ label, provenance }) {
    meaningOfBlue ??= meaning(provenance.model, label);
    return meaning(provenance.model, label) !== meaningOfBlue;
  }

  panels = requests.map((request) => {
    const canPreview = !request.options && modelOf(request).methods.includes(INSTANT_METHOD);
    return new Panel(request, { canPreview, settleLabel, needsOwnColours, onShown: refreshTools });
  });
  fill(document.querySelector("#panels"), panels.map(({ node }) => node));
  document.querySelector("#results").hidden = !panels.length;
  refreshTools();
}

/** `isStale` gets each card's request, as the form gave it. */
export function markStaleCards(isStale) {
  for (const { node, request } of panels) showStale(node, isStale(request));
}

export function focusFirstCard() {
  panels[0]?.node.focus({ preventScroll: true });
}

const modelOf = ({ model }) => models.find(({ name }) => name === model);

/** `POSITIVE` and `positive` mean the same, but a class and a value of one name do not. */
const meaning = (model, label) => `${modelOf({ model }).has_values} ${label.toLowerCase()}`;

/** Null if there is none, and the first card then says why. */
async function predictedLabel({ text, text_pair, model, long_text }, signal) {
  const request = { texts: [text_pair ? [text, text_pair] : text], model, long_text };
  const reply = await call("v1/predict", request, { signal }).catch(() => null);
  signal.throwIfAborted();
  return reply?.predictions[0].label ?? null;
}
