// The bar that says what a click on a word does, and that takes such clicks back.

import { MOST_RANKED, canUndo, clear, onMarks, toggle, undo } from "./marks.js";
import { keep, recall } from "./storage.js";

const TOOLS = {
  span: { clears: "marks", hint: "Click the words that you would give as the reason." },
  rank: { clears: "ranks", hint: `Click up to ${MOST_RANKED} words, the most important first.` },
  struck: { clears: "strikes", hint: "Click a word to see what the model says without it." },
};

const form = document.querySelector("#tools");
const hint = document.querySelector("#hint");
const undoButton = document.querySelector("#undo");
const clearButton = document.querySelector("#clear");
let shownMarks = () => [];

/** `marksOnScreen()` gives the marks of each card's text. Clear and Undo reach no others. */
export function startTools(marksOnScreen) {
  shownMarks = marksOnScreen;
  form.elements.tool.value = recall("tool", "span");
  form.addEventListener("change", () => {
    keep("tool", currentTool());
    refreshTools();
  });
  undoButton.addEventListener("click", () => undo(shownMarks()));
  clearButton.addEventListener("click", () => clear(shownMarks(), [currentTool()]));
  onMarks((_, kinds) => kinds.length > 0 && refreshTools());
  refreshTools();
}

export const currentTool = () => form.elements.tool.value;

export function applyTool(tool, explanation, indices) {
  const hasRoom = toggle(explanation, tool, indices);
  if (!hasRoom) say(`${MOST_RANKED} words are ranked already. Click one of them to take it out.`, { isRefusal: true });
}

/** The buttons are never `disabled`, since that would drop the keyboard's focus. */
export function refreshTools() {
  const tool = currentTool();
  say(TOOLS[tool].hint);
  clearButton.ariaLabel = `Clear ${TOOLS[tool].clears}`;
  clearButton.dataset.clears = TOOLS[tool].clears;
  clearButton.ariaDisabled = shownMarks().every((marks) => !marks[tool].length);
  undoButton.ariaDisabled = !canUndo(shownMarks());
}

function say(text, { isRefusal = false } = {}) {
  if (hint.textContent !== text) hint.textContent = text; // A screen reader speaks every write.
  hint.classList.toggle("refused", isRefusal);
}
