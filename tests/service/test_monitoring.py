"""The Grafana dashboard and the alert rules, against promtool and against a real service's metrics."""

import json
import re
import secrets
import shutil
import subprocess
from collections import defaultdict
from pathlib import Path

import httpx
import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.serving import ROOT
from whyword import errors
from whyword_client import Client

ALERTS_FILE = ROOT / "docs" / "prometheus-alerts.yaml"
CASES_FILE = Path(__file__).with_name("alert_cases.yaml")
ALERTS = yaml.safe_load(ALERTS_FILE.read_text())["groups"][0]["rules"]
DASHBOARD = json.loads((ROOT / "docs" / "grafana-dashboard.json").read_text())
TARGETS = [target for panel in DASHBOARD["panels"] for target in panel.get("targets", [])]
SELECTOR = re.compile(r"\b((?:whyword|process)_\w+)(?:\{(.*?)\})?")
LABELS_OF_PROMETHEUS = {"job", "instance"}

needs_promtool = pytest.mark.skipif(not shutil.which("promtool"), reason="promtool is not installed")


def promtool(*arguments):
    finished = subprocess.run(["promtool", *arguments], capture_output=True, text=True)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    return finished.stdout


@pytest.fixture(scope="module")
def served_labels(driven):
    """For each metric, the values of each of its labels, after a request of each kind that makes one appear."""
    text = f"a warm film {secrets.token_hex(4)}"
    with Client(driven.url) as client:
        for _ in range(3):
            client.predict(text)
        client.explain(text, method="lime", samples=50, rationale={"span": ["warm"], "rank": ["warm", "film"]})
    httpx.get(f"{driven.url}/nowhere")

    labels = defaultdict(dict)
    for family in text_string_to_metric_families(httpx.get(f"{driven.url}/metrics").text):
        for sample in family.samples:
            values_by_label = labels[sample.name]
            for label, value in sample.labels.items():
                values_by_label.setdefault(label, set()).add(value)
    error_types = [kind for kind in vars(errors).values() if isinstance(kind, type)]
    labels["whyword_refusals_total"]["code"] |= {kind.code for kind in error_types}
    labels["whyword_requests_total"]["status"] |= {str(kind.status) for kind in error_types}
    return dict(labels)


@needs_promtool
def test_promtool_accepts_the_alerts():
    assert f"{len(ALERTS)} rules found" in promtool("check", "rules", "--lint-fatal", ALERTS_FILE)


@needs_promtool
def test_each_alert_fires_when_it_should_and_not_otherwise():
    promtool("test", "rules", CASES_FILE)

    assert set(re.findall(r'alertname="(\w+)"', CASES_FILE.read_text())) == {alert["alert"] for alert in ALERTS}


@needs_promtool
def test_promtool_accepts_the_dashboards_queries(tmp_path):
    queries = [target["expr"].replace("$__rate_interval", "1m") for target in TARGETS]
    rules = [{"record": f"query:{index}", "expr": query} for index, query in enumerate(queries)]
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump({"groups": [{"name": "dashboard", "rules": rules}]}))

    assert f"{len(TARGETS)} rules found" in promtool("check", "rules", tmp_path / "rules.yaml")


def test_every_metric_label_and_value_that_is_named_is_served(served_labels):
    queries_and_captions = [
        *((target["expr"], target["legendFormat"]) for target in TARGETS),
        *((alert["expr"], " ".join(alert["annotations"].values())) for alert in ALERTS),
        *((variable["query"], "") for variable in DASHBOARD["templating"]["list"] if variable["type"] == "query"),
    ]

    for query, caption in queries_and_captions:
        grouped_labels = re.findall(r"\w+", " ".join(re.findall(r"\b(?:by|on) \((.*?)\)", query)))
        shown_labels = re.findall(r"\{\{(?: \$labels\.)?(\w+)", caption)
        selectors = SELECTOR.findall(query)
        assert selectors, query
        for metric, matchers in selectors:
            values_by_label = served_labels[metric]
            assert {*grouped_labels, *shown_labels} <= {*values_by_label, *LABELS_OF_PROMETHEUS}, query
            for label, values in re.findall(r'(\w+)=~?"(.*?)"', matchers):
                assert label in LABELS_OF_PROMETHEUS or set(values.split("|")) <= values_by_label[label], query


def test_the_dashboard_shows_every_metric_of_the_service(served_labels):
    def family_of(metric):
        return re.sub(r"_(total|created|bucket|sum|count)$", "", metric)

    shown = {family_of(metric) for target in TARGETS for metric, _ in SELECTOR.findall(target["expr"])}

    assert {family_of(metric) for metric in served_labels if metric.startswith("whyword_")} <= shown
