// The page's three views, one for each kind of head. The address's fragment says which is open.

import { element, fill } from "./dom.js";

const VIEWS = {
  explain: { verb: "predict", needs: "a classifier", serve: "xlmr-sentiment" },
  choose: { verb: "choose", needs: "a multiple-choice model", serve: "xlmr-commonsense" },
  probe: { verb: "probe", needs: "a model that fills in hidden words", serve: "xlmr" },
};

export const modelsFor = (view, models) => models.filter(({ verbs }) => verbs.includes(VIEWS[view].verb));

/** `onOpen` gets each view's name as it opens. The result is a function that opens a view. */
export function startViews(models, onOpen) {
  const served = Object.keys(VIEWS).filter((view) => modelsFor(view, models).length);
  let current = null;

  function show() {
    const asked = location.hash.slice(1);
    const view = Object.hasOwn(VIEWS, asked) ? asked : (served[0] ?? "explain");
    if (view === current) return;
    current = view;
    const able = served.includes(view);
    for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${view}` ? "page" : null;
    for (const part of document.querySelectorAll("[data-view]")) part.hidden = !able || part.dataset.view !== view;
    fill(document.querySelector("#trouble"), !able && unserved(VIEWS[view]));
    onOpen(view);
  }

  addEventListener("hashchange", show);
  document.querySelector("nav").hidden = false;
  show();
  return (view) => {
    location.hash = view;
    show();
  };
}

function unserved({ needs, serve }) {
  const command = element("code", {}, `whyword serve --model ${serve}`);
  const lack = `This view needs ${needs}, and this service has none. Whoever runs it can add one: `;
  return element("div", { class: "ww-notice" }, lack, command, ".");
}
