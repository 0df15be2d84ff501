// The parts from which errors and warnings are worded. The service's messages read "field: cause; advice", and its
// advice names fields of the API, so the page gives its own.

import { controlFor } from "./controls.js";

const FIELD = /^([a-z_]+)(?:\[(\d+)\])?\S*: /;

/** The field that a message blames, and the place in it if it is a list. */
export function blamed(message) {
  const [, field, place] = FIELD.exec(message) ?? [];
  return { field, number: place && Number(place) + 1 };
}

/** A message's cause alone, as a sentence. */
export function causeOf(message) {
  const [cause] = message.replace(FIELD, "").split("; ");
  return sentence(cause);
}

/** What `phrase` makes of the name of a field's control. False if the open view has no such control. */
export function using(field, phrase) {
  const control = controlFor(field);
  return control !== null && phrase(control);
}

/** One sentence of those `remedies` that are there. */
export function advice(...remedies) {
  const possible = remedies.filter(Boolean);
  return possible.length ? sentence(possible.join(", or ")) : "";
}

const sentence = (clause) => `${clause.charAt(0).toUpperCase()}${clause.slice(1).replace(/\.$/, "")}.`;
