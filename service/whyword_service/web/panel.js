// One request's card, from waiting to its explanation or its error.

import { agreement } from "./agreement.js";
import { call } from "./api.js";
import { element, fill, note, smallButton } from "./dom.js";
import { bars, failure, verdict, warning } from "./figures.js";
import { INSTANT_METHOD } from "./methods.js";
import { copyButtons } from "./snippets.js";
import { withoutStruck } from "./strike.js";
import { colouredText } from "./words.js";

const PASSING_FAULTS = ["unavailable", "overloaded", "deadline_exceeded"];
const LONGEST_PREVIEWED = 2000; // Characters. Past that, a stand-in would hold up the real answer for seconds.

export class Panel {
  explanation = null;
  #request;
  #work = new AbortController();
  #view = new AbortController();
  #head = element("div", { class: "ww-head", "aria-live": "polite" });
  #state = element("div", { class: "state" });
  #body = element("div", { class: "body" });

  /** With `preview`, the instant method's explanation stands in while a slower method works. */
  constructor(request, { preview }) {
    this.#request = request;
    const name = `${request.model} · ${request.method}`;
    const parts = [this.#head, this.#state, this.#body];
    this.node = element("article", { class: "ww-card panel", "aria-label": name, tabindex: -1 }, parts);
    fill(this.#head, note(name));
    const length = request.text.length + (request.text_pair?.length ?? 0);
    if (preview && request.method !== INSTANT_METHOD && length <= LONGEST_PREVIEWED) this.#preview();
    this.#run();
  }

  close() {
    this.#work.abort();
    this.#view.abort();
  }

  async #preview() {
    const request = { ...this.#request, method: INSTANT_METHOD };
    // Whatever is wrong with the request, the method that was asked for reports it.
    const explanation = await call("v1/explain", request, { signal: this.#view.signal }).catch(() => null);
    if (explanation && !this.explanation) this.#show(request, explanation);
  }

  async #run() {
    const { method } = this.#request;
    const { signal } = (this.#work = new AbortController());
    const bar = element("progress", { "aria-label": `Progress of ${method}` });
    const done = element("span", { class: "ww-number ww-note" });
    const onProgress = (fraction) => {
      bar.value = fraction;
      done.textContent = `${Math.round(100 * fraction)}%`;
    };
    const cancel = smallButton("Cancel", () => this.#work.abort());
    this.#say(element("div", { class: "status" }, `Running ${method}`, bar, done, cancel), { busy: true });
    try {
      this.#show(this.#request, await call("v1/explain", this.#request, { signal, onProgress }));
      this.#say(null);
    } catch (error) {
      const again = smallButton("Try again", () => this.#run());
      if (signal.aborted) this.#say(element("div", { class: "status", role: "status" }, `Cancelled ${method}.`, again));
      else this.#say(failure(error, PASSING_FAULTS.includes(error.code) && again));
    }
  }

  #say(state, { busy = false } = {}) {
    const focused = this.#state.contains(document.activeElement);
    fill(this.#state, state);
    this.node.classList.toggle("busy", busy);
    if (focused) (this.#state.querySelector("button") ?? this.node).focus();
  }

  #show(request, explanation) {
    this.#view.abort();
    const { signal } = (this.#view = new AbortController());
    this.explanation = explanation;
    const standIn = request !== this.#request && `, standing in for ${this.#request.method}`;
    const { method, settings, provenance } = explanation;
    const windows = provenance.windows && ` · ${settings.long_text} of ${provenance.windows} windows`;
    fill(this.#head, verdict(explanation.prediction), note(`${request.model} · ${method}`, windows, standIn));
    // The reader may be marking the stand-in when the real explanation comes, and keeps their place.
    const stops = () => [...this.#body.querySelectorAll("[tabindex], button")];
    const focused = stops().indexOf(document.activeElement);
    fill(
      this.#body,
      colouredText(explanation, signal),
      withoutStruck(explanation, signal),
      element("div", { class: "notices" }, explanation.warnings.map(warning)),
      element("div", { class: "ww-columns" }, bars(explanation), agreement(explanation, signal)),
      copyButtons(request, explanation, signal),
    );
    stops()[focused]?.focus();
  }
}
