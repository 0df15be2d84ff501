// Bringing an answer into view, which on a small screen would otherwise arrive out of sight.

const ROOM_FOR_ANSWER = 300; // Pixels.
const NARROW = matchMedia("(max-width: 40rem)");

/** A phone gives its whole screen to the answer. A wider screen moves as little as it can, so the form stays near. */
export function reveal(answer) {
  const { top } = answer.getBoundingClientRect();
  const lowestTop = NARROW.matches ? 0 : Math.max(0, innerHeight - ROOM_FOR_ANSWER);
  if (top < 0) scrollBy(0, top);
  else if (top > lowestTop) scrollBy(0, top - lowestTop);
}
