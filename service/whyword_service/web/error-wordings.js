// Each of the service's errors in plain words, with advice that names only the controls of the open view.

import { controlFor, openForm } from "./controls.js";
import { advice, blamed, causeOf, using } from "./sentences.js";

const OUT_OF_DATE = "The service has changed since this page was loaded. Reload it. Your texts and marks will stay.";

const WORDINGS = {
  blank_text: (message) => [`${subject(message)} has no word that the model can read.`],
  too_long: (message) => [`${subject(message)} is too long for this model.`, "Shorten it."],
  too_large: tooLarge,
  too_slow: tooSlow,
  deadline_exceeded: () => ["This took longer than the service allows.", advice(...lessWork())],
  invalid_input: invalidInput,
  unsupported_method: () => ["This model cannot be explained with that method.", advice(setMethod("auto"))],
  overloaded: () => ["The service is busy. Wait a moment."],
  unavailable: () => ["The service is shutting down or restarting. Wait a moment."],
  no_answer: () => ["The service cannot be reached. Check your connection, and that the service is running."],
  unexpected_reply: (message) => [`Something other than the service answered, such as a proxy (${message}).`],
  foreign_site: () => ["The service does not accept requests from this address."],
  model_failed: () => ["The model failed on this input.", advice("change the input", anotherModel())],
  method_failed: () => ["The method failed on this input.", advice(setMethod("auto"), "change the input")],
};
for (const code of ["model_not_found", "unknown_label", "missing_head", "route_not_found", "method_not_allowed"]) {
  WORDINGS[code] = () => [OUT_OF_DATE];
}
for (const code of ["invalid_rationale", "ambiguous_rationale", "words_mismatch"]) {
  WORDINGS[code] = () => ["Your marks do not fit the words of this text. Clear them, and mark it again."];
}

const PASSING = ["overloaded", "unavailable", "no_answer", "unexpected_reply", "deadline_exceeded"];
const FOR_OPERATORS = ["foreign_site", "model_failed", "method_failed"];

/** `mayPass` says whether the same request may yet succeed, and `isForOperator` whether its message is worth passing on. */
export function errorWording({ code, message }) {
  if (!Object.hasOwn(WORDINGS, code)) {
    return { sentences: "Something went wrong.", mayPass: true, isForOperator: true };
  }
  const sentences = WORDINGS[code](message).join(" ").trim();
  return { sentences, mayPass: PASSING.includes(code), isForOperator: FOR_OPERATORS.includes(code) };
}

function subject(message) {
  const { field, number } = blamed(message);
  if (field === "options") return number ? `Option ${number}` : "The list of options";
  if (field === "statements") return number ? `Statement ${number}` : "The list of statements";
  const isReranking = Boolean(openForm()?.classList.contains("reranking"));
  if (field === "text_pair") return isReranking ? "The passage" : "The second text";
  if (isReranking) return "The query";
  if (controlFor("question")) return "The question";
  return controlFor("statements") ? "The list of statements" : "The text";
}

function tooLarge(message) {
  const [, size, unit, limit] = /([\d,]+) (characters|items) is over the limit of ([\d,]+)/.exec(message) ?? [];
  if (!size) return ["This is more than the service can take at once.", advice(...lessWork())];
  const units = unit === "items" ? "lines" : unit;
  return [`${subject(message)} has ${size} ${units}, and the limit is ${limit}.`, "Shorten it."];
}

/** The service names the methods and the samples that would fit. */
function tooSlow(message) {
  const [, needed, allowed] = /about (\S+) s, and the deadline is (\S+) s/.exec(message) ?? [];
  const [, method] = /would fit: method: ([\w.-]+)/.exec(message) ?? [];
  const [, samples] = /samples: (\d+)/.exec(message) ?? [];
  return [
    needed ? `This would take about ${needed} seconds, and the service allows ${allowed}.` : "This would take too long.",
    advice(method && setMethod(method), samples && using("samples", (name) => `set ${name} to ${samples}`), shorten()),
  ];
}

function invalidInput(message) {
  const { field } = blamed(message);
  if (field === "text_pair") return ["This model does not read a second text.", advice(using(field, (name) => `empty ${name}`))];
  if (["text", "question"].includes(field) && /shorten/.test(message)) {
    return [`${subject(message)} is more than this model can explain.`, advice(shorten())];
  }
  return [causeOf(message), advice(using(field, (name) => `change ${name}`))];
}

const setMethod = (method) => using("method", (name) => `set ${name} to ${method}`);
const anotherModel = () => using("model", (name) => `choose another ${name}`);

function shorten() {
  if (controlFor("statements")) return "give fewer or shorter statements";
  return controlFor("question") ? "shorten the question or its options" : "shorten the text";
}

const lessWork = () => [shorten(), using("method", (name) => `choose another ${name}`), using("samples", (name) => `lower ${name}`)];
