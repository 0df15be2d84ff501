// What the forms for a question and for statements share.

import { element, fill, smallButton } from "./dom.js";
import { failure } from "./figures.js";

export const linesOf = (field) => field.value.split("\n").map((line) => line.trim()).filter(Boolean);

/** Offer the `models` and `examples`, and fill `answer` with what `ask(signal)` resolves to each time the form is sent. */
export function startListForm(form, { models, examples, list, fewest, answer, ask }) {
  let work = null;
  const check = () => list.setCustomValidity(linesOf(list).length < fewest ? `Give ${fewest} or more, one a line.` : "");

  function send(values = {}) {
    for (const [name, value] of Object.entries(values)) form.elements[name].value = [value].flat().join("\n");
    check();
    form.requestSubmit();
  }

  fill(form.elements.model, models.map(({ name }) => element("option", { value: name }, name)));
  form.querySelector(".examples").append(...Object.entries(examples).map(([name, values]) => smallButton(name, () => send(values))));
  form.addEventListener("input", check);
  form.addEventListener("change", ({ target }) => target.tagName === "SELECT" && send());
  form.addEventListener("keydown", ({ key, ctrlKey, metaKey }) => key === "Enter" && (ctrlKey || metaKey) && send());
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    work?.abort();
    const own = (work = new AbortController());
    answer.ariaBusy = true;
    const cancel = smallButton("Cancel", () => own.abort());
    fill(answer, element("div", { class: "status" }, "Running", element("progress", { "aria-label": "Running" }), cancel));
    const content = await ask(own.signal).catch(failure);
    if (own !== work) return;
    fill(answer, content);
    answer.ariaBusy = false;
  });
  return {
    send,
    open: () => send(list.value ? {} : Object.values(examples)[0]),
    close: () => work?.abort(),
  };
}
