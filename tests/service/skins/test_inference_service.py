"""The parts of the KServe example that can be checked without a cluster."""

import httpx
import yaml

from tests.serving import ROOT
from whyword_service.settings import ServiceSettings


def test_the_example_names_our_port_a_probe_without_a_key_and_settings_that_exist(skinned):
    predictor = yaml.safe_load((ROOT / "docs" / "kserve.yaml").read_text())["spec"]["predictor"]
    (container,) = predictor["containers"]
    (port,) = container["ports"]
    probe = container["readinessProbe"]["httpGet"]
    settings = ServiceSettings.model_fields

    assert port["containerPort"] == probe["port"] == settings["port"].default
    assert predictor["timeout"] > settings["timeout"].default
    assert httpx.get(skinned.url + probe["path"]).status_code == 200
    assert {variable["name"].removeprefix("WHYWORD_").lower() for variable in container["env"]} <= set(settings)
