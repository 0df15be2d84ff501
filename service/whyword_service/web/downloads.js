// The marked texts as rows for `whyword batch`, which runs one model. So each kind of answer has a file of its own.

import { element, fill } from "./dom.js";
import { goldOfRow } from "./gold.js";
import { markedTexts, rationaleOf } from "./marks.js";

export function showDownloads() {
  const groups = [...Map.groupBy(markedTexts(), kindOfAnswer).values()];
  const buttons = groups.length > 1 ? groups.map(buttonForOneModel) : [buttonForAll(groups[0])];
  buttons[0].id = "download";
  fill(document.querySelector("#downloads"), buttons);
}

/** Models with the same labels can share a file, as can all that choose among options. */
function kindOfAnswer({ options, goldKind = "label", labels }) {
  return options ? "option" : `${goldKind} ${labels.toSorted()}`.toLowerCase();
}

function buttonForAll(texts) {
  const onclick = () => download(texts, "marked.jsonl");
  return element("button", { type: "button", disabled: !texts && "", onclick }, "Download JSON Lines");
}

/** Marks that were stored without their model are named by its labels. */
function buttonForOneModel(texts) {
  const [{ model, labels }] = texts;
  const name = model?.split("/").at(-1) ?? labels.join("-");
  return element("button", { type: "button", onclick: () => download(texts, `marked-${name}.jsonl`) }, `Download for ${name}`);
}

/** Rows name no model or method, and give words by their characters, so any run with any unit can use them. */
function download(texts, fileName) {
  const lines = texts.map((marks) => {
    const { text, text_pair, options, language, ranges } = marks;
    const rationale = rationaleOf(marks, (index) => ranges[index]);
    const row = { text, text_pair, options, language: language || undefined, gold: goldOfRow(marks), rationale };
    return `${JSON.stringify(row)}\n`;
  });
  const href = URL.createObjectURL(new Blob(lines, { type: "application/x-ndjson" }));
  element("a", { href, download: fileName }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
