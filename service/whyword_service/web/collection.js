// The list of marked texts.

import { element, fill, note } from "./dom.js";
import { showDownloads } from "./downloads.js";
import { onFirstClick } from "./first-click.js";
import { goldControl } from "./gold.js";
import { clear, describe, listedTexts, onMarks, restore, wasRemoved } from "./marks.js";

const section = document.querySelector("#marked");
const list = section.querySelector("ul");

/** `onOpen` gets the marks of a text that the reader wants to see again. */
export function startCollection(onOpen) {
  const show = () => {
    section.hidden = !listedTexts().length;
    showDownloads();
    fill(list, listedTexts().map((marks, place) => item(marks, place, onOpen)));
  };
  onMarks(show);
  show();
}

/** A removed text keeps its row, so that no other row's Remove moves under the pointer. */
function item(marks, place, onOpen) {
  const isRemoved = wasRemoved(marks);
  const button = (text, action) => element("button", { type: "button", onclick: onFirstClick(action) }, text);
  const thenFocusRow = (action) => () => {
    action();
    list.children[place].querySelector("button").focus({ preventScroll: true });
  };
  const buttons = isRemoved
    ? [button("Undo", thenFocusRow(() => restore(marks))), element("button", { type: "button", disabled: "" }, "Removed")]
    : [button("Open", () => onOpen(marks)), button("Remove", thenFocusRow(() => clear([marks])))];
  const readWith = marks.text_pair ?? marks.options?.join(", ");
  const setLanguage = ({ target }) => describe(marks, { language: target.value.trim() });
  return element(
    "li",
    { class: isRemoved ? "controls removed" : "controls" },
    element(
      "div",
      { class: "wide" },
      element("bdi", { class: "ww-name" }, marks.text),
      readWith && element("bdi", { class: "ww-name ww-note" }, readWith),
      note(isRemoved ? "Not in the download" : `${marks.span.length} marked, ${marks.rank.length} ranked`),
    ),
    element("label", {}, "Language", element("input", { value: marks.language, oninput: setLanguage })),
    goldControl(marks, (gold) => describe(marks, { gold })),
    element("div", { class: "row-buttons" }, buttons),
  );
}
