// The options of the first view. While they are closed, a line names each one that is set, so none is sent unseen.

import { labelOf } from "./controls.js";
import { element, fill } from "./dom.js";

const button = document.querySelector("#more");
const options = document.querySelector("#options");
const summary = document.querySelector("#options-set");

export function startOptions() {
  button.addEventListener("click", () => showOptions(options.hidden));
  options.addEventListener("invalid", () => showOptions(true), { capture: true });
}

export function showOptions(open) {
  button.ariaExpanded = open;
  options.hidden = !open;
  summariseOptions();
}

export function summariseOptions() {
  const setFields = [...options.querySelectorAll("[name]")].filter(({ value }) => value.trim());
  fill(summary, options.hidden && setFields.map(chip));
}

function chip(field) {
  const value = field.tagName === "SELECT" ? field.selectedOptions[0].text : field.value;
  const edit = () => {
    showOptions(true);
    field.focus();
  };
  return element("button", { type: "button", class: "small", onclick: edit }, `${labelOf(field)}: `, element("bdi", {}, value));
}
