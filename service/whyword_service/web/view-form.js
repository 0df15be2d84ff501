// What the forms of all three views do: they keep a draft, are sent in the same ways, and bring their answer into view.

import { element, fill, smallButton } from "./dom.js";
import { Draft, canHold } from "./draft.js";
import { reveal } from "./reveal.js";

export class ViewForm {
  #form;
  #view;
  #draft;

  /**
   * Of the `view`: `refresh()` makes each choice fit those before it, `send()` asks the service, and `markStale()`
   * compares what is shown with the form. `answer` is the element that shows it, and `firstExample()` gives texts.
   * `adapt()`, if it is there, runs after the page has replaced the texts.
   */
  constructor(form, view) {
    this.#form = form;
    this.#view = view;
    this.#draft = new Draft(form, (texts) => this.ask(texts, { isTyped: true }));
    this.#draft.restore(view.refresh);
    form.addEventListener("input", () => this.#changed());
    form.addEventListener("change", ({ target }) => {
      if (target.tagName === "SELECT" && !this.#draft.isBlank) form.requestSubmit();
    });
    form.addEventListener("keydown", ({ key, ctrlKey, metaKey }) => {
      if (key === "Enter" && (ctrlKey || metaKey)) form.requestSubmit();
    });
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      view.send();
      reveal(view.answer);
    });
  }

  /** Answer what the form holds, or else the first example. The form stays in view. */
  open() {
    if (this.#draft.isBlank) this.replaceTexts(this.#view.firstExample());
    if (this.#form.checkValidity()) this.#view.send();
  }

  /** Fill in `texts`, by field, and send the form. */
  ask(texts, options) {
    this.replaceTexts(texts, options);
    this.#form.requestSubmit();
  }

  /** As `ask`, with that `model` if the form still offers it. */
  reopen(texts, model) {
    const select = this.#form.elements.model;
    if (canHold(select, model)) select.value = model;
    this.ask(texts);
  }

  replaceTexts(texts, options) {
    this.#draft.replace(texts, options);
    this.#view.adapt?.();
    this.#changed();
  }

  /** Add a button that asks about `texts()`, and return it. */
  addExample(name, texts) {
    const button = smallButton(name, () => this.ask(texts()));
    this.#form.querySelector(".examples").append(button);
    return button;
  }

  #changed() {
    this.#view.refresh();
    this.#draft.save();
    this.#view.markStale();
  }
}

/** Give a select its `choices`, each a value and its text. What was chosen stays so, if it is still among them. */
export function offer(select, choices) {
  const offered = [...select.options].map(({ value, text }) => [value, text]);
  if (JSON.stringify(choices) === JSON.stringify(offered)) return;
  const chosen = select.value;
  fill(select, choices.map(([value, text]) => element("option", { value, selected: value === chosen }, text)));
}

/** A lone model is no choice, so its select is hidden. */
export function offerModels(select, models) {
  offer(select, models.map(({ name }) => [name, name]));
  select.closest("label").hidden = models.length < 2;
}

export const linesOf = (field) => field.value.split("\n").map((line) => line.trim()).filter(Boolean);
