// A card whose figures no longer belong to what the form holds.

import { openForm } from "./controls.js";
import { element, smallButton } from "./dom.js";

export function showStale(card, isStale) {
  if (isStale === card.classList.contains("stale")) return;
  card.classList.toggle("stale", isStale);
  if (isStale) card.prepend(staleNotice());
  else card.querySelector(".stale-notice").remove();
}

function staleNotice() {
  const update = smallButton("Update", () => openForm().requestSubmit());
  return element("div", { class: "ww-notice stale-notice", role: "status" }, "Out of date: the form has changed.", update);
}
