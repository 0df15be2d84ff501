// A part of the page that asks the service again whenever some of a text's marks change.

import { fill } from "./dom.js";
import { onMarks } from "./marks.js";
import { failure } from "./notices.js";

/**
 * Fill `node` with what `draw(signal)` resolves to, now and after each change. Meanwhile it is busy, which the
 * stylesheet shows as stale. A late answer is dropped.
 */
export function follow(node, marks, kinds, signal, draw) {
  let latest = null;

  async function update() {
    latest?.abort();
    const own = (latest = new AbortController());
    node.ariaBusy = true;
    const content = await draw(AbortSignal.any([signal, own.signal])).catch((error) => failure(error, update));
    if (own !== latest) return;
    fill(node, content);
    node.ariaBusy = false;
  }

  onMarks((changed, which) => changed === marks && which.some((kind) => kinds.includes(kind)) && update(), signal);
  update();
  return node;
}
