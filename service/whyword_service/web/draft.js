// What a form holds. It outlasts a reload, and a typed text that the page replaces is set aside, to be had back.

import { element, fill, note } from "./dom.js";
import { onFirstClick } from "./first-click.js";
import { keep, recall } from "./storage.js";

const MOST_QUOTED = 60; // Characters.

export class Draft {
  #form;
  #onBringBack;
  #isTyped;
  #setAside;

  /** `onBringBack` gets the texts, by field, of an earlier entry that the reader asks for. */
  constructor(form, onBringBack) {
    this.#form = form;
    this.#onBringBack = onBringBack;
    form.addEventListener("input", ({ target }) => {
      if (target.tagName === "TEXTAREA") this.#isTyped = true;
    });
  }

  get isBlank() {
    return Object.values(this.#texts()).every((text) => !text.trim());
  }

  /** Put back what the form held before a reload. `refresh` runs after each field, since a choice decides the next ones. */
  restore(refresh) {
    const { values, isTyped, setAside } = recall(this.#name, { values: {}, isTyped: false, setAside: [] });
    this.#isTyped = isTyped;
    this.#setAside = setAside;
    refresh();
    for (const [name, value] of Object.entries(values)) {
      const field = this.#form.elements[name];
      if (!field || !canHold(field, value)) continue;
      field.value = value;
      refresh();
    }
    this.#showSetAside();
  }

  save() {
    const values = Object.fromEntries(new FormData(this.#form));
    keep(this.#name, { values, isTyped: this.#isTyped, setAside: this.#setAside });
  }

  /** Replace all texts. One that is not among `texts` becomes empty, and a list gets a line for each item. */
  replace(texts, { isTyped = false } = {}) {
    const typed = this.#isTyped && !this.isBlank ? [this.#texts()] : [];
    for (const field of this.#textFields()) field.value = [texts[field.name] ?? ""].flat().join("\n");
    const distinct = new Map([...typed, ...this.#setAside].map((entry) => [signature(entry), entry]));
    if (isTyped) distinct.delete(signature(texts));
    this.#setAside = [...distinct.values()];
    this.#isTyped = isTyped;
    this.#showSetAside();
  }

  get #name() {
    return `form.${this.#form.id}`;
  }

  #textFields() {
    return [...this.#form.querySelectorAll("textarea")];
  }

  #texts() {
    return Object.fromEntries(this.#textFields().map(({ name, value }) => [name, value]));
  }

  #showSetAside() {
    const buttons = this.#setAside.map((texts) => {
      const filledTexts = Object.values(texts).filter((text) => text.trim());
      const start = filledTexts.map((text) => shortened(text.trim(), MOST_QUOTED / filledTexts.length)).join(" · ");
      const bringBack = onFirstClick(() => this.#onBringBack(texts));
      return element("button", { type: "button", class: "small", dir: "auto", onclick: bringBack }, start);
    });
    fill(this.#form.querySelector(".set-aside"), buttons.length > 0 && [note("Back to your text"), buttons]);
  }
}

function shortened(text, length) {
  const characters = [...text];
  return characters.length > length ? `${characters.slice(0, length).join("")}…` : text;
}

const signature = (texts) => JSON.stringify(Object.entries(texts).sort());

/** The service may have lost a model or a method since. */
export function canHold(field, value) {
  return field.tagName !== "SELECT" || [...field.options].some((option) => option.value === value);
}
