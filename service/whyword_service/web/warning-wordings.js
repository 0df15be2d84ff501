// Each of the service's warnings in plain words. One from an outside method keeps its own.

import { advice, causeOf, using } from "./sentences.js";

const moreSamples = () => using("samples", (name) => `raise ${name}`);
const anotherMethod = () => using("method", (name) => `choose another ${name}`);
const readItAll = () => using("long_text", (name) => `to have it all read, change ${name}`);
const unknownWords = (message) => / of (.*), and cannot/s.exec(message)?.[1] ?? "this text";

const WORDINGS = {
  truncated: () => ["The model read only the start of this text.", advice(readItAll())],
  unknown_words: (message) => [`The model does not know some of the characters in ${unknownWords(message)}.`],
  tied_words: () => ["Some neighbouring words share one score.", advice(moreSamples(), anotherMethod())],
  few_samples: () => ["These scores are rough, since the text has many words.", advice(moreSamples(), anotherMethod())],
  understated_scores: () => ["This method understates a lone word.", advice(anotherMethod())],
  not_fast: () => ["Fast precision makes no difference here, so the usual one was used."],
};

export function warningWording({ code, message }) {
  return Object.hasOwn(WORDINGS, code) ? WORDINGS[code](message).join(" ").trim() : causeOf(message.replaceAll("; ", ", "));
}
