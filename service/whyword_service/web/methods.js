// The methods on offer are those that the service lists for a model, so one from outside whyword appears too.

/** Quick enough to stand in while another method runs, for a model that has it. */
export const INSTANT_METHOD = "lrp";

/** The instant one comes right after auto, and so is the first that the page compares with. */
export function methodsOf({ methods }) {
  const instant = methods.filter((method) => method === INSTANT_METHOD);
  const others = methods.filter((method) => method !== INSTANT_METHOD);
  return ["auto", ...instant, ...others];
}
