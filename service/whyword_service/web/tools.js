// The bar that says what a click on a word does.

import { MOST_RANKED, toggle } from "./marks.js";

const HINTS = {
  span: "Click the words that you would give as the reason. Shift-click marks a run of them.",
  rank: `Click up to ${MOST_RANKED} words, the most important first.`,
  struck: "Click a word to see what the model says without it.",
};

const form = document.querySelector("#tools");
const hint = document.querySelector("#hint");

export function startTools(onClear) {
  form.addEventListener("change", () => say());
  document.querySelector("#clear").addEventListener("click", () => {
    onClear();
    say();
  });
  say();
}

export const currentTool = () => form.elements.tool.value;

export function applyTool(tool, explanation, indices) {
  const done = toggle(explanation, tool, indices);
  say(done ? null : `${MOST_RANKED} words are ranked already. Click one of them to take it out.`);
}

function say(refusal) {
  const text = refusal ?? HINTS[currentTool()];
  if (hint.textContent !== text) hint.textContent = text; // A screen reader speaks every write.
  hint.classList.toggle("refused", Boolean(refusal));
}
