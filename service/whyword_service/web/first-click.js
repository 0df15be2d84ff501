// Buttons that change the page around them, so that the second half of a double click would land on another.

const DOUBLE_CLICK = { milliseconds: 500, pixels: 20 };

let lastClick = null;

/** A click's `detail` does not always tell: the count of clicks may start again on a new element. */
export function onFirstClick(action) {
  return ({ detail: clickCount, clientX: x, clientY: y, timeStamp }) => {
    const isNear = lastClick && Math.hypot(x - lastClick.x, y - lastClick.y) < DOUBLE_CLICK.pixels;
    const isRepeat = isNear && timeStamp - lastClick.timeStamp < DOUBLE_CLICK.milliseconds;
    const isByKeyboard = clickCount === 0;
    lastClick = { x, y, timeStamp };
    if (isByKeyboard || (clickCount === 1 && !isRepeat)) action();
  };
}
