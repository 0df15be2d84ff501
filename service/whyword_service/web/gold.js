// A marked text's right answer, in the form that its model's answers have.

import { element } from "./dom.js";

const NOT_GIVEN = ["", "not given"];

/** What is stored with a text's marks: its model's `labels`, and the `goldKind` of answer that it gives. */
export function goldChoices({ prediction: { probabilities, values, labels: chosen } }) {
  const labels = Object.keys(probabilities);
  if (!labels.length) return { labels: Object.keys(values), goldKind: "values" };
  return { labels, goldKind: chosen ? "labels" : "label" };
}

/** `onChange` gets each new `gold`. Marks that were stored without a `goldKind` have one label. */
export function goldControl({ labels, goldKind, gold }, onChange) {
  if (goldKind === "values") return valueInputs(labels, gold, onChange);
  if (labels.length === 1) return yesOrNo(labels[0], gold, onChange);
  if (goldKind === "labels") return checkboxes(labels, gold, onChange);
  return select("Right label", [NOT_GIVEN, ...labels.map((label) => [label, label])], gold, onChange);
}

/** As a row has it. Undefined if it is not given, or a target lacks its value. */
export function goldOfRow({ gold }) {
  const isGiven = Array.isArray(gold) ? !gold.includes("") : gold !== "";
  return isGiven ? gold : undefined;
}

function select(title, choices, chosen, onChange) {
  const options = choices.map(([value, text]) => element("option", { value, selected: value === chosen }, text));
  return element("label", {}, title, element("select", { onchange: ({ target }) => onChange(target.value) }, options));
}

/** A reranker's one label has a made-up name. Naming the label is the same as 1. */
function yesOrNo(label, gold, onChange) {
  const [yes, no] = label === "LABEL_0" ? ["a good match", "a poor match"] : [label, `not ${label}`];
  return select("Right label", [NOT_GIVEN, ["1", yes], ["0", no]], gold === label ? "1" : gold, onChange);
}

function valueInputs(targets, gold, onChange) {
  const values = targets.map((_, place) => [gold].flat()[place] ?? "");
  return targets.map((target, place) => {
    const set = ({ target: input }) => {
      values[place] = input.value;
      onChange(targets.length > 1 ? [...values] : values[0]);
    };
    const input = element("input", { type: "number", step: "any", value: values[place], oninput: set });
    return element("label", {}, target === "LABEL_0" ? "Right value" : `Right ${target}`, input);
  });
}

/** An empty list says that no label is right, which differs from not saying. */
function checkboxes(labels, gold, onChange) {
  const box = (checked) => element("input", { type: "checkbox", checked });
  const boxes = labels.map((label) => box(gold !== "" && gold.includes(label)));
  const none = box(gold !== "" && !gold.length);

  function changed({ target }) {
    for (const other of target === none ? boxes : [none]) other.checked = false;
    const chosen = labels.filter((_, place) => boxes[place].checked);
    onChange(chosen.length || none.checked ? chosen : "");
  }

  const choices = [...boxes.map((each, place) => element("label", {}, each, labels[place])), element("label", {}, none, "none")];
  return element("fieldset", { onchange: changed }, element("legend", {}, "Right labels"), choices);
}
