// Errors and warnings, as the page shows them.

import { element, smallButton } from "./dom.js";
import { errorWording } from "./error-wordings.js";
import { INSTANT_METHOD } from "./models.js";
import { warningWording } from "./warning-wordings.js";

export function warning(notice) {
  return element("div", { class: "ww-notice" }, isolated(warningWording(notice)));
}

/** What the service answers without a warning, but a reader should not take at face value. */
export function cautions({ text_pair, options, method, prediction: { values, labels } }) {
  const isOfAReranker = Boolean(values && labels);
  const sentences = [
    isOfAReranker && !text_pair && "If this model matches a query with a passage, its figure means nothing without a passage.",
    options && method === INSTANT_METHOD && `On a question, ${method} can give a word the wrong colour. Check it with auto.`,
  ];
  return sentences.filter(Boolean).map((sentence) => element("div", { class: "ww-notice" }, sentence));
}

/** Nothing for work that was called off. `retry` gets a button if the same request may yet succeed. */
export function failure(error, retry) {
  if (error.name === "AbortError") return null;
  const { sentences, mayPass, isForOperator } = errorWording(error);
  const details = element("details", {}, element("summary", {}, "For whoever runs the service"), isolated(error.message));
  const parts = [isolated(sentences), mayPass && smallButton("Try again", retry), isForOperator && details];
  return element("div", { class: "ww-notice ww-failed", role: "alert" }, parts);
}

/** Messages quote the user's words, and right-to-left ones would reorder the sentence around them. */
function isolated(message) {
  return message.split(/(?<= )('[^']+')/).map((part, place) => (place % 2 ? element("bdi", {}, part) : part));
}
