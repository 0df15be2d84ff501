// A question with options: each one's probability, and a way to explain any of them.

import { call } from "./api.js";
import { element, fill } from "./dom.js";
import { QUESTIONS } from "./examples.js";
import { percent, stretch, warning } from "./figures.js";
import { linesOf, startListForm } from "./lists.js";
import { methodsOf } from "./methods.js";

const form = document.querySelector("#question");
const fields = form.elements;

/** `onRequests` gets the explain request of the option that the reader looks at, or none. */
export function startChoose(models, onRequests) {
  function offerMethods() {
    const methods = methodsOf(models.find(({ name }) => name === fields.model.value));
    const chosen = methods.includes(fields.method.value) ? fields.method.value : "auto";
    fill(fields.method, methods.map((value) => element("option", { value, selected: value === chosen }, value)));
  }

  async function ask(signal) {
    offerMethods();
    onRequests([]);
    const [text, options] = [fields.question.value, [...new Set(linesOf(fields.options))]];
    const [model, method] = [fields.model.value, fields.method.value];
    const { index, probabilities, warnings } = await call("v1/choose", { question: text, options, model }, { signal });
    const buttons = options.map((option, place) =>
      element("button", { type: "button", disabled: !text.trim() && "", onclick: () => explain(place) }, element("bdi", {}, option)),
    );

    function explain(place) {
      buttons.forEach((button, other) => (button.ariaPressed = other === place));
      onRequests([{ text, options, model, method, ...(place !== index && { label: options[place] }) }]);
    }

    if (text.trim()) explain(index);
    const rows = probabilities.map((probability, place) =>
      element(
        "div",
        { class: place === index ? "ww-row best" : "ww-row", role: "listitem" },
        buttons[place],
        element("div", { class: "ww-track" }, stretch("ww-bar", 0, probability)),
        element("span", { class: "ww-number" }, percent(probability)),
      ),
    );
    const hint = text.trim() ? "Pick an option to see which words of the question speak for it." : "";
    const bars = element("div", { class: "ww-bars options", role: "list", "aria-label": "Options" }, rows);
    return element("div", { class: "ww-card" }, element("div", {}, bars, element("p", { class: "ww-note" }, hint)), !hint && warnings.map(warning));
  }

  const answer = document.querySelector("#choice");
  return startListForm(form, { models, examples: QUESTIONS, list: fields.options, fewest: 2, answer, ask });
}
