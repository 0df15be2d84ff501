// The list of marked texts, and its download as rows for `whyword batch`.

import { element, fill, note } from "./dom.js";
import { clear, describe, markedTexts, onMarks, rationaleOf } from "./marks.js";

const section = document.querySelector("#marked");

/** `onOpen` gets the marks of a text that the reader wants to see again. */
export function startCollection(onOpen) {
  const show = () => {
    section.hidden = !markedTexts().length;
    fill(section.querySelector("ul"), markedTexts().map((marks) => item(marks, onOpen)));
  };
  document.querySelector("#download").addEventListener("click", download);
  onMarks(show);
  show();
}

function item(marks, onOpen) {
  const sets = (field) => ({ target }) => describe(marks, { [field]: target.value.trim() });
  const labels = ["", ...marks.labels].map((value) =>
    element("option", { value, selected: value === marks.gold }, value || "not given"),
  );
  const remove = () => {
    clear(marks);
    document.querySelector(section.hidden ? "#clear" : "#download").focus();
  };
  return element(
    "li",
    { class: "controls" },
    element(
      "div",
      { class: "wide" },
      element("bdi", { class: "ww-name" }, marks.text),
      note(`${marks.span.length} marked, ${marks.rank.length} ranked`),
    ),
    element("label", {}, "Language", element("input", { value: marks.language, oninput: sets("language") })),
    element("label", {}, "Right label", element("select", { onchange: sets("gold") }, labels)),
    element("button", { type: "button", onclick: () => onOpen(marks) }, "Open"),
    element("button", { type: "button", onclick: remove }, "Remove"),
  );
}

/** Rows name no model or method, and give words by their characters, so any run with any unit can use them. */
function download() {
  const lines = markedTexts().map((marks) => {
    const { text, text_pair, options, language, gold, ranges } = marks;
    const rationale = rationaleOf(marks, (index) => ranges[index]);
    const row = { text, text_pair, options, language: language || undefined, gold: gold || undefined, rationale };
    return `${JSON.stringify(row)}\n`;
  });
  const href = URL.createObjectURL(new Blob(lines, { type: "application/x-ndjson" }));
  element("a", { href, download: "marked.jsonl" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
