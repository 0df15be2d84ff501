// One request's card, from waiting to its explanation or its error.

import { agreement } from "./agreement.js";
import { call } from "./api.js";
import { counterfactualSearch } from "./counterfactual.js";
import { element, fill, fillKeepingFocus, note } from "./dom.js";
import { bars, verdict, verdictOnExplainedLabel } from "./figures.js";
import { INSTANT_METHOD } from "./models.js";
import { cautions, failure, warning } from "./notices.js";
import { Progress, cancelled } from "./progress.js";
import { copyButtons } from "./snippets.js";
import { withoutStruck } from "./strike.js";
import { colouredText } from "./words.js";

const LONGEST_PREVIEWED = 2000; // Characters. Past that, a stand-in would hold up the real answer for seconds.

export class Panel {
  explanation = null;
  #cards;
  #work = new AbortController();
  #view = new AbortController();
  #closing = new AbortController();
  #search = null;
  #head = element("div", { class: "ww-head", "aria-live": "polite" });
  #state = element("div", { class: "state" });
  #body = element("div", { class: "body" });

  /**
   * Of `cards`: with `canPreview`, the instant method's explanation stands in while a slower method works.
   * `settleLabel(request, signal)` resolves to the request to send, and `needsOwnColours(explanation)` says whether
   * blue has another meaning on another card. `onShown` is called after each explanation is drawn.
   */
  constructor(request, cards) {
    this.request = request;
    this.#cards = cards;
    const name = `${request.model} · ${request.method}`;
    const parts = [this.#head, this.#state, this.#body];
    this.node = element("article", { class: "ww-card panel", "aria-label": name, tabindex: -1 }, parts);
    fill(this.#head, note(name));
    this.#run();
  }

  close() {
    this.#work.abort();
    this.#view.abort();
    this.#closing.abort();
  }

  async #run() {
    const { signal } = (this.#work = new AbortController());
    const progress = new Progress(`Running ${this.request.method}`, () => this.#work.abort());
    this.#say(progress.node, { busy: true });
    try {
      const request = await this.#cards.settleLabel(this.request, signal);
      if (this.#wantsStandIn()) this.#showStandIn(request);
      const onProgress = (share) => progress.advance(share);
      this.#show(request, await call("v1/explain", request, { signal, onProgress }));
      await progress.finish();
      this.#say(null);
    } catch (error) {
      const retry = () => this.#run();
      this.#say(signal.aborted ? cancelled(retry) : failure(error, retry));
    }
  }

  #wantsStandIn() {
    const { text, text_pair = "", method } = this.request;
    const isShort = text.length + text_pair.length <= LONGEST_PREVIEWED;
    return this.#cards.canPreview && method !== INSTANT_METHOD && isShort && !this.explanation;
  }

  async #showStandIn(slowRequest) {
    const request = { ...slowRequest, method: INSTANT_METHOD };
    // Whatever is wrong with the request, the method that was asked for reports it.
    const explanation = await call("v1/explain", request, { signal: this.#view.signal }).catch(() => null);
    if (explanation && !this.explanation) this.#show(request, explanation);
  }

  #say(state, { busy = false } = {}) {
    fillKeepingFocus(this.#state, state, this.node);
    this.node.classList.toggle("busy", busy);
  }

  #show(request, explanation) {
    this.#view.abort();
    const { signal } = (this.#view = new AbortController());
    this.explanation = explanation;
    const isStandIn = request.method !== this.request.method;
    this.node.classList.toggle("stand-in", isStandIn);
    this.node.classList.toggle("own-colours", this.#cards.needsOwnColours(explanation));
    fill(this.#head, this.#headline(explanation), this.#origin(explanation, isStandIn));
    // The reader may be marking the stand-in when the real explanation comes, and keeps their place.
    const stops = () => [...this.#body.querySelectorAll("[tabindex], button, summary")];
    const focused = stops().indexOf(document.activeElement);
    // A search does not depend on the method, so one that began on the stand-in goes on.
    this.#search ??= counterfactualSearch(request, explanation, this.#closing.signal);
    fill(
      this.#body,
      colouredText(explanation, signal),
      this.#search,
      withoutStruck(explanation, signal),
      element("div", { class: "notices" }, cautions(explanation), explanation.warnings.map(warning)),
      element("div", { class: "ww-columns" }, bars(explanation), agreement(explanation, signal)),
      copyButtons(request, explanation, signal),
    );
    stops()[focused]?.focus({ preventScroll: true });
    this.#cards.onShown();
  }

  #headline(explanation) {
    const isAsChosen = this.request.label?.toLowerCase() === explanation.label.toLowerCase();
    return isAsChosen ? verdictOnExplainedLabel(explanation) : verdict(explanation.prediction);
  }

  #origin({ method, provenance }, isStandIn) {
    const parts = provenance.windows && ` · read in ${provenance.windows} parts`;
    const standIn = isStandIn && `, standing in for ${this.request.method}`;
    return note(`${provenance.model} · ${method}`, standIn, parts);
  }
}
