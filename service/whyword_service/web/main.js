// Joins the page's parts.

import { call } from "./api.js";
import { startChoose } from "./choose.js";
import { startCollection } from "./collection.js";
import { fill, smallButton } from "./dom.js";
import { failure } from "./figures.js";
import { explainAgain, explainExample, explainTexts, startForm } from "./form.js";
import { clear, marksOf } from "./marks.js";
import { INSTANT_METHOD } from "./methods.js";
import { Panel } from "./panel.js";
import { startProbe } from "./probe.js";
import { startTools } from "./tools.js";
import { modelsFor, startViews } from "./views.js";

let panels = [];

function explain(requests, models) {
  for (const panel of panels) panel.close();
  const canPreview = (name) => models.find((model) => model.name === name).methods.includes(INSTANT_METHOD);
  panels = requests.map((request) => new Panel(request, { preview: canPreview(request.model) }));
  fill(document.querySelector("#panels"), panels.map(({ node }) => node));
  document.querySelector("#results").hidden = !panels.length;
}

function start({ models }) {
  const onRequests = (requests) => explain(requests, models);
  startForm(modelsFor("explain", models), onRequests);
  const views = {
    explain: { open: () => explainAgain() || explainExample() },
    choose: startChoose(modelsFor("choose", models), onRequests),
    probe: startProbe(modelsFor("probe", models)),
  };
  startTools(() => panels.forEach(({ explanation }) => explanation && clear(marksOf(explanation))));
  const open = startViews(models, (view, able) => {
    for (const other of Object.values(views)) other.close?.();
    onRequests([]);
    if (able) views[view].open();
  });
  startCollection(({ text, text_pair, options }) => {
    const view = options ? "choose" : "explain";
    open(view);
    if (!modelsFor(view, models).length) return;
    if (options) views.choose.send({ question: text, options });
    else explainTexts([text], text_pair);
    panels[0]?.node.focus();
  });
}

function connect() {
  const trouble = fill(document.querySelector("#trouble"));
  call("v1/models").then(start, (error) => fill(trouble, failure(error, smallButton("Try again", connect))));
}

connect();
