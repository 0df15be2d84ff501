// What the views for a question and for statements share: a form with a list, and one card that answers it.

import { element, fillKeepingFocus } from "./dom.js";
import { failure } from "./notices.js";
import { Progress, cancelled } from "./progress.js";
import { showStale } from "./stale.js";
import { ViewForm, linesOf, offerModels } from "./view-form.js";

export const OFTEN_WRONG = "Small models, such as those that come with whyword, are often wrong.";

/**
 * Offer the `models` and `examples`, and fill `answer` with a card of what `ask(signal)` resolves to each time the form
 * is sent. The field `list` needs `fewest` lines. `onStale` is told whether the form has changed since it was sent.
 */
export function startListForm(form, { models, examples, list, fewest, answer, ask, refresh, onStale }) {
  const contentOfForm = () => JSON.stringify([...new FormData(form)]);
  let work = null;
  let sentContent = null;

  function markStale() {
    const isStale = contentOfForm() !== sentContent;
    const card = answer.querySelector(".ww-card");
    if (card) showStale(card, isStale);
    onStale?.(isStale);
  }

  async function send() {
    work?.abort();
    const own = (work = new AbortController());
    sentContent = contentOfForm();
    answer.ariaBusy = true;
    fillKeepingFocus(answer, new Progress("Asking the model", () => own.abort()).node);
    const content = await ask(own.signal).catch((error) => (own.signal.aborted ? cancelled(send) : failure(error, send)));
    if (own !== work) return;
    fillKeepingFocus(answer, element("div", { class: "ww-card" }, content));
    answer.ariaBusy = false;
    markStale();
  }

  function check() {
    refresh?.();
    list.setCustomValidity(new Set(linesOf(list)).size < fewest ? `Give ${fewest} or more, one a line.` : "");
  }

  offerModels(form.elements.model, models);
  const firstExample = () => Object.values(examples)[0];
  const viewForm = new ViewForm(form, { answer, refresh: check, firstExample, send, markStale });
  for (const [name, texts] of Object.entries(examples)) viewForm.addExample(name, () => texts);
  return {
    open: () => viewForm.open(),
    close: () => work?.abort(),
    reopen: (texts, model) => viewForm.reopen(texts, model),
    markStale,
  };
}
