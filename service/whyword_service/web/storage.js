// What outlasts a reload, but not the tab. Where the browser forbids storage or it is full, the page asks before it is left.

const unsaved = new Set();

export function recall(name, fallback) {
  try {
    return JSON.parse(sessionStorage.getItem(`whyword.${name}`)) ?? fallback;
  } catch {
    return fallback;
  }
}

export function keep(name, value) {
  try {
    sessionStorage.setItem(`whyword.${name}`, JSON.stringify(value));
    unsaved.delete(name);
  } catch {
    unsaved.add(name);
  }
}

addEventListener("beforeunload", (event) => {
  if (unsaved.size) event.preventDefault();
});
