// What the page needs to know of a served model.

/** Quick enough to stand in while another method runs, for a model that has it. */
export const INSTANT_METHOD = "lrp";

export const isReranker = ({ has_values, multi_label }) => has_values && multi_label;

/**
 * The methods that the service lists, so one from outside whyword appears too, each with its text. The instant one
 * comes right after auto, and so is the first that the page compares with.
 */
export function methodChoices({ methods }) {
  const instant = methods.includes(INSTANT_METHOD) ? [[INSTANT_METHOD, `${INSTANT_METHOD} (instant)`]] : [];
  const others = methods.filter((method) => method !== INSTANT_METHOD).map((method) => [method, method]);
  return [["auto", "auto"], ...instant, ...others];
}
