// What outlasts a reload, but not the tab. The page works on where the browser forbids storage or it is full.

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
  } catch {
    // The value still lives in memory.
  }
}
