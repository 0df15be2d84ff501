// The controls of the open view, by the names that the reader sees.

export const openForm = () => document.querySelector("form[data-view]:not([hidden])");

export const labelOf = (field) => field.closest("label").firstChild.textContent.trim();

/** As a sentence names the control of a request's field. Null if the open view has none. */
export function controlFor(name) {
  const field = openForm()?.elements[name];
  if (!field || field.closest("label").hidden) return null;
  return field.closest("#options") ? `“${labelOf(field)}” under Options` : `“${labelOf(field)}”`;
}
