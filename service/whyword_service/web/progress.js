// The line that shows work in progress.

import { element, smallButton } from "./dom.js";

const MILLISECONDS_AT_THE_END = 500;

export class Progress {
  #bar = element("progress");
  #figure = element("span", { class: "ww-number ww-note" });
  #cancel;

  /** Its bar has no value until `advance` gives it one. */
  constructor(title, onCancel) {
    this.#bar.ariaLabel = title;
    this.#cancel = smallButton("Cancel", onCancel);
    this.node = element("div", { class: "status" }, title, this.#bar, this.#figure, this.#cancel);
  }

  advance(share) {
    this.#bar.value = Math.max(share, this.#bar.value);
    this.#figure.textContent = `${Math.round(100 * this.#bar.value)}%`;
  }

  /** The service's share is of an estimate, and work may need less. So a bar that has begun is seen to fill. */
  async finish() {
    if (!this.#bar.hasAttribute("value")) return;
    this.advance(1);
    this.#cancel.ariaDisabled = true;
    await new Promise((resolve) => setTimeout(resolve, MILLISECONDS_AT_THE_END));
  }
}

export function cancelled(retry) {
  return element("div", { class: "status", role: "status" }, "Cancelled.", smallButton("Try again", retry));
}
