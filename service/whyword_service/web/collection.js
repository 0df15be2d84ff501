// The list of marked texts, and its download as rows for `whyword batch`.

import { element, fill, note } from "./dom.js";
import { goldControl, goldOfRow } from "./gold.js";
import { clear, describe, listedTexts, markedTexts, onMarks, rationaleOf, restore, wasRemoved } from "./marks.js";

const DOUBLE_CLICK = { milliseconds: 500, pixels: 20 };

const section = document.querySelector("#marked");
const list = section.querySelector("ul");
const downloadButton = document.querySelector("#download");
let lastClick = null;

/** `onOpen` gets the marks of a text that the reader wants to see again. */
export function startCollection(onOpen) {
  const show = () => {
    section.hidden = !listedTexts().length;
    downloadButton.disabled = !markedTexts().length;
    fill(list, listedTexts().map((marks, place) => item(marks, place, onOpen)));
  };
  downloadButton.addEventListener("click", download);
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
  const setLanguage = ({ target }) => describe(marks, { language: target.value.trim() });
  return element(
    "li",
    { class: isRemoved ? "controls removed" : "controls" },
    element(
      "div",
      { class: "wide" },
      element("bdi", { class: "ww-name" }, marks.text),
      note(isRemoved ? "Not in the download" : `${marks.span.length} marked, ${marks.rank.length} ranked`),
    ),
    element("label", {}, "Language", element("input", { value: marks.language, oninput: setLanguage })),
    goldControl(marks, (gold) => describe(marks, { gold })),
    element("div", { class: "row-buttons" }, buttons),
  );
}

/**
 * The first click of a double one changes the page, so the second would land on another button. Its `detail` does not
 * always tell: the count of clicks may start again on a new element.
 */
function onFirstClick(action) {
  return ({ detail: clickCount, clientX: x, clientY: y, timeStamp }) => {
    const isNear = lastClick && Math.hypot(x - lastClick.x, y - lastClick.y) < DOUBLE_CLICK.pixels;
    const isRepeat = isNear && timeStamp - lastClick.timeStamp < DOUBLE_CLICK.milliseconds;
    const isByKeyboard = clickCount === 0;
    lastClick = { x, y, timeStamp };
    if (isByKeyboard || (clickCount === 1 && !isRepeat)) action();
  };
}

/** Rows name no model or method, and give words by their characters, so any run with any unit can use them. */
function download() {
  const lines = markedTexts().map((marks) => {
    const { text, text_pair, options, language, ranges } = marks;
    const rationale = rationaleOf(marks, (index) => ranges[index]);
    const row = { text, text_pair, options, language: language || undefined, gold: goldOfRow(marks), rationale };
    return `${JSON.stringify(row)}\n`;
  });
  const href = URL.createObjectURL(new Blob(lines, { type: "application/x-ndjson" }));
  element("a", { href, download: "marked.jsonl" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
