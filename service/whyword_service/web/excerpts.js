// Where to look in a text that is too long to take in at a glance. The library's views/excerpts.py does the same.

import { element } from "./dom.js";

const MOST_WORDS_AT_A_GLANCE = 150;
const EXCERPTS = 3;
const WORDS_AROUND = 7;

export const isLong = (words) => words.length > MOST_WORDS_AT_A_GLANCE;

/** `nodes` are the coloured words of the whole text. Pressing an excerpt goes to its strongest word there. */
export function excerpts({ words }, nodes) {
  const rows = strongestExcerpts(words).map(({ centre, indices }) => {
    const parts = indices.map((index, place) => {
      const copy = element("span", { class: nodes[index].className }, words[index].text);
      copy.style.cssText = nodes[index].style.cssText;
      const followsBlank = place > 0 && words[index - 1].end < words[index].start;
      return [followsBlank && " ", copy];
    });
    const goThere = () => nodes[centre].focus();
    return element("button", { type: "button", class: "ww-excerpt", dir: "auto", onclick: goThere }, parts);
  });
  return element("div", { class: "ww-excerpts" }, element("h2", { class: "ww-heading" }, "Strongest passages"), rows);
}

/** The words around each of the strongest, which comes first. No word is in two excerpts. */
function strongestExcerpts(words) {
  const scored = [...words.keys()].filter((index) => words[index].rank !== null);
  const chosen = [];
  const taken = new Set();
  for (const centre of scored.sort((a, b) => words[a].rank - words[b].rank)) {
    if (taken.has(centre)) continue;
    const around = Array.from({ length: 2 * WORDS_AROUND + 1 }, (_, step) => centre - WORDS_AROUND + step);
    const indices = around.filter((index) => !taken.has(index) && words[index]?.segment === words[centre].segment);
    chosen.push({ centre, indices });
    for (const index of indices) taken.add(index);
    if (chosen.length === EXCERPTS) break;
  }
  return chosen;
}
