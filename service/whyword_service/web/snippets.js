// An explanation's request, with the reader's marks, as code to copy. The API key is never part of it.

import { element, note, smallButton } from "./dom.js";
import { currentKey } from "./key.js";
import { marksOf, onMarks, rationaleOf } from "./marks.js";

const SERVICE = new URL(".", location.href);
SERVICE.username = SERVICE.password = "";
// JSON leaves these as they are, but they can steer a terminal or make code read otherwise than it runs.
const UNSEEN = /[\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]/g;

export function copyButtons(request, explanation, signal) {
  const marks = marksOf(explanation);
  const code = element("pre", { hidden: true, tabindex: 0, dir: "ltr" });
  const outcome = note();
  outcome.role = "status";

  async function copy(write) {
    const rationale = rationaleOf(marks);
    code.textContent = write(rationale ? { ...request, rationale } : request);
    code.hidden = false;
    try {
      await navigator.clipboard.writeText(code.textContent);
      outcome.textContent = "Copied.";
    } catch {
      getSelection().selectAllChildren(code); // Over plain HTTP, only localhost gets the clipboard.
      outcome.textContent = "Selected: press Ctrl+C or ⌘C to copy.";
    }
  }

  onMarks((changed) => {
    if (changed !== marks) return;
    code.hidden = true;
    outcome.textContent = "";
  }, signal);
  const buttons = [smallButton("Copy as curl", () => copy(curl)), smallButton("Copy as Python", () => copy(python))];
  return element("div", { class: "copy" }, element("div", { class: "actions" }, buttons, outcome), code);
}

function curl(request) {
  const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;
  return [
    `curl ${quoted(`${SERVICE}v1/explain`)}`,
    "-H 'Content-Type: application/json'",
    ...(currentKey() ? ['-H "Authorization: Bearer $WHYWORD_API_KEY"'] : []),
    `--data-raw ${quoted(literal(request))}`,
  ].join(" \\\n  ");
}

function python({ text, ...options }) {
  return [
    "from whyword_client import Client",
    "",
    `client = Client(${literal(SERVICE.href.slice(0, -1))})${currentKey() ? "  # Reads WHYWORD_API_KEY." : ""}`,
    "result = client.explain(",
    `    ${literal(text)},`,
    ...Object.entries(options).map(([name, value]) => `    ${name}=${literal(value)},`),
    ")",
  ].join("\n");
}

/** JSON, which for strings, numbers and collections of them is also Python. */
function literal(value) {
  return JSON.stringify(value).replace(UNSEEN, (found) => `\\u${found.charCodeAt(0).toString(16).padStart(4, "0")}`);
}
