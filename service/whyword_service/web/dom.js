// Building elements. A string only ever becomes a text node or an attribute's value.

/** An attribute named `--x` is a custom property, and `onx` a listener. Null and false are left out. */
export function element(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (!present(value)) continue;
    if (name.startsWith("--")) node.style.setProperty(name, value);
    else if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else node.setAttribute(name, value);
  }
  return fill(node, ...children);
}

/** Replace the children of `node`. Lists are flattened. */
export function fill(node, ...children) {
  node.replaceChildren();
  for (const child of children.flat(Infinity).filter(present)) node.append(child);
  return node;
}

/** As `fill`. If the focus was in `node`, it moves to the new first button, or else to `fallback`. */
export function fillKeepingFocus(node, content, fallback) {
  const hadFocus = node.contains(document.activeElement);
  fill(node, content);
  if (hadFocus) (node.querySelector("button") ?? fallback)?.focus({ preventScroll: true });
}

export const note = (...children) => element("span", { class: "ww-note" }, children);
export const smallButton = (text, onclick) => element("button", { type: "button", class: "small", onclick }, text);

const present = (value) => value !== null && value !== undefined && value !== false;
