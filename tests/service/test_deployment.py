"""Those parts of the Dockerfile and the Kubernetes example that can run without an engine."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
import yaml

import whyword
from tests.serving import free_port
from whyword_service.settings import ServiceSettings

ROOT = Path(__file__).parents[2]
DOCKERFILE = (ROOT / "Dockerfile").read_text().replace("\\\n", "")
EXAMPLE = (ROOT / "docs" / "kubernetes.yaml").read_text()


def test_the_images_health_check_tells_a_service_from_none(server):
    _, *arguments = json.loads(re.search(r"^HEALTHCHECK .* CMD (.*)", DOCKERFILE, re.MULTILINE)[1])

    def check(port):
        environment = os.environ | {"WHYWORD_PORT": str(port)}
        return subprocess.run([sys.executable, *arguments], env=environment, capture_output=True).returncode

    assert (check(server.port), check(free_port())) == (0, 1)


@pytest.mark.skipif(not shutil.which("sh"), reason="there is no shell")
def test_the_images_bake_step_leaves_a_bundle_of_the_models_name(checkpoints, model, tmp_path):
    step = re.search(r"^RUN (mkdir /models .*)", DOCKERFILE, re.MULTILINE)[1].replace("/models", f"{tmp_path}/models")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])

    subprocess.run(
        ["sh", "-c", step], cwd=checkpoints().parent, env=os.environ | {"BAKE": model.name, "PATH": path}, check=True
    )

    assert whyword.load(tmp_path / "models" / model.name, device="cpu").info() == model.info()


def test_the_examples_name_only_settings_that_exist():
    named = {name.lower() for name in re.findall(r"WHYWORD_([A-Z_]+)", DOCKERFILE + EXAMPLE)}

    assert {"host", "api_key"} <= named <= set(ServiceSettings.model_fields)


def test_the_kubernetes_example_reads_probes_and_a_metric_that_exist(server):
    deployment, _, autoscaler = yaml.safe_load_all(EXAMPLE)
    [container] = deployment["spec"]["template"]["spec"]["containers"]
    [metric] = autoscaler["spec"]["metrics"]

    for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
        assert httpx.get(server.url + container[probe]["httpGet"]["path"]).status_code == 200
    assert f"# TYPE {metric['pods']['metric']['name']} gauge" in httpx.get(f"{server.url}/metrics").text
