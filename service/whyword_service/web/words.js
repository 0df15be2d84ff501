// The coloured text, whose words answer to the pointer and the keyboard.

import { element, fill } from "./dom.js";
import { excerpts, isLong } from "./excerpts.js";
import { legend, scoreOf, side } from "./figures.js";
import { marksOf, onMarks } from "./marks.js";
import { applyTool, currentTool } from "./tools.js";

const SHORTCUTS = { m: "span", r: "rank", s: "struck" };

/** It follows the text's marks until `signal` aborts. */
export function colouredText(explanation, signal) {
  const { words } = explanation;
  const marks = marksOf(explanation);
  const strongest = words.reduce((most, { score }) => Math.max(most, Math.abs(score)), 0) || 1;
  const nodes = words.map(({ text, score }, index) => {
    const kind = score === null ? "ww-unread" : side(score);
    const strength = (Math.abs(score) / strongest).toFixed(3);
    // A real button is an inline block, which would break the order of mixed scripts and the wrapping of lines.
    const button = { role: "button", tabindex: index ? -1 : 0 };
    return element("span", { class: `ww-word ${kind}`, "--strength": strength, ...button }, text);
  });
  const readout = element("span", { class: "readout", "aria-hidden": true });
  const long = isLong(words);
  const passage = element(
    "div",
    { class: long ? "passage ww-long" : "passage", role: "toolbar", "aria-label": "Words", "aria-describedby": "keys" },
    paragraphs(explanation, nodes, marks.language),
  );
  const lead = long && [excerpts(explanation, nodes), element("h2", { class: "ww-heading" }, "The whole text")];
  listen(passage, nodes, explanation, (index) => {
    fill(readout, index >= 0 && [element("bdi", {}, words[index].text), ` ${summary(words[index])}`]);
  });
  showMarks(nodes, words, marks, words.keys());
  // A long text has thousands of words, and only those with a range have ever had a mark.
  const touched = () => Object.keys(marks.ranges).map(Number);
  onMarks((changed) => changed === marks && showMarks(nodes, words, marks, touched()), signal);
  return element("div", {}, lead, passage, legend(explanation, readout));
}

function paragraphs({ text, text_pair, words }, nodes, lang) {
  return [text, text_pair].filter(Boolean).map((source, segment) => {
    const points = [...source]; // Offsets count code points.
    const parts = [];
    let end = 0;
    words.forEach((word, index) => {
      if (word.segment !== segment) return;
      parts.push(points.slice(end, word.start).join(""), nodes[index]);
      end = word.end;
    });
    return element("div", { class: "ww-text", dir: "auto", lang }, parts, points.slice(end).join(""));
  });
}

function listen(passage, nodes, explanation, describe) {
  let anchor = null;
  const on = (type, listener) =>
    passage.addEventListener(type, (event) => listener(nodes.indexOf(event.target), event));

  function press(index, tool, extend) {
    const other = extend && tool !== "rank" ? (anchor ?? index) : index;
    const run = Array.from({ length: Math.abs(index - other) + 1 }, (_, step) => Math.min(index, other) + step);
    applyTool(tool, explanation, run);
    anchor = index;
  }

  on("click", (index, { shiftKey }) => index >= 0 && press(index, currentTool(), shiftKey));
  on("mousedown", (index, event) => {
    if (index < 0 || !(event.shiftKey || event.detail > 1)) return;
    event.preventDefault(); // These would select text.
    nodes[index].focus();
  });
  on("mouseover", describe);
  on("mouseleave", () => describe(nodes.indexOf(document.activeElement)));
  on("focusin", (index) => {
    if (index < 0) return;
    passage.querySelector("[tabindex='0']").tabIndex = -1; // The whole text is one stop for the Tab key.
    nodes[index].tabIndex = 0;
    describe(index);
  });
  on("keydown", (index, event) => {
    if (index < 0 || event.ctrlKey || event.metaKey || event.altKey) return;
    const right = getComputedStyle(event.target).direction === "rtl" ? -1 : 1;
    const target = { ArrowRight: index + right, ArrowLeft: index - right, Home: 0, End: nodes.length - 1 }[event.key];
    const tool = ["Enter", " "].includes(event.key) ? currentTool() : SHORTCUTS[event.key.toLowerCase()];
    if (target !== undefined) nodes[target]?.focus();
    else if (tool) press(index, tool, event.shiftKey);
    else return;
    event.preventDefault();
  });
}

function showMarks(nodes, words, marks, indices) {
  const [span, struck] = [new Set(marks.span), new Set(marks.struck)];
  for (const index of indices) {
    const node = nodes[index];
    const place = marks.rank.indexOf(index) + 1;
    node.classList.toggle("ww-marked", span.has(index));
    node.classList.toggle("struck", struck.has(index));
    if (place) node.dataset.rank = place;
    else delete node.dataset.rank;
    const states = [span.has(index) && "marked", place && `your number ${place}`, struck.has(index) && "struck out"];
    node.ariaLabel = [words[index].text, summary(words[index]), ...states].filter(Boolean).join(", ");
  }
}

const summary = (word) =>
  word.score === null ? "not read by the model" : `${scoreOf(word)}, the model's number ${word.rank}`;
