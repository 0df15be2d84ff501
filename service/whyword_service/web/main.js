// Joins the page's parts.

import { call } from "./api.js";
import { focusFirstCard, showCards, startCards } from "./cards.js";
import { startChoose } from "./choose.js";
import { startClassify } from "./classify.js";
import { startCollection } from "./collection.js";
import { fill } from "./dom.js";
import { failure } from "./notices.js";
import { startProbe } from "./probe.js";
import { reveal } from "./reveal.js";
import { modelsFor, startViews } from "./views.js";

const STARTERS = { explain: startClassify, choose: startChoose, probe: startProbe };
const trouble = document.querySelector("#trouble");

function start({ models }) {
  startCards(models);
  const views = new Map();
  for (const [name, startView] of Object.entries(STARTERS)) {
    const ableModels = modelsFor(name, models);
    if (ableModels.length) views.set(name, startView(ableModels));
  }
  const openView = startViews(models, (name) => {
    for (const view of views.values()) view.close?.();
    showCards([]);
    views.get(name)?.open();
  });
  startCollection((marks) => {
    const name = marks.options ? "choose" : "explain";
    openView(name);
    if (views.has(name)) views.get(name).reopen(marks);
    else reveal(trouble);
    focusFirstCard();
  });
}

function connect() {
  fill(trouble);
  call("v1/models").then(start, (error) => fill(trouble, failure(error, connect)));
}

connect();
