// Joins the page's parts.

import { call } from "./api.js";
import { startCollection } from "./collection.js";
import { fill, smallButton } from "./dom.js";
import { EXAMPLES } from "./examples.js";
import { failure } from "./figures.js";
import { explainTexts, startForm } from "./form.js";
import { clear, marksOf } from "./marks.js";
import { Panel } from "./panel.js";
import { startTools } from "./tools.js";

let panels = [];

function explain(requests, models) {
  for (const panel of panels) panel.close();
  const hasLrp = (name) => models.find((model) => model.name === name).methods.includes("lrp");
  panels = requests.map((request) => new Panel(request, { preview: hasLrp(request.model) }));
  fill(document.querySelector("#panels"), panels.map(({ node }) => node));
  document.querySelector("#results").hidden = false;
}

function start({ models }) {
  startForm(models, (requests) => explain(requests, models));
  startTools(() => panels.forEach(({ explanation }) => explanation && clear(marksOf(explanation))));
  startCollection(({ text, text_pair }) => {
    explainTexts([text], text_pair);
    panels[0]?.node.focus();
  });
  explainTexts(Object.values(EXAMPLES[0].texts));
}

function connect() {
  const trouble = fill(document.querySelector("#trouble"));
  call("v1/models").then(start, (error) => fill(trouble, failure(error, smallButton("Try again", connect))));
}

connect();
