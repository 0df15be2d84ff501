"""The bento, served here and as the image of `bentoml containerize` would serve it. No container engine is needed."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from string import Template

import pytest

from tests.service.otlp import receiving_grpc
from tests.serving import HANG_SECONDS, ROOT, free_port, serve
from whyword_client import Client
from whyword_service.settings import ServiceSettings

BENTOML = [sys.executable, "-m", "bentoml"]
IN_NAMESPACE = ["unshare", "--net", "--map-root-user"]
TEXT = "En varm, sjov film."
BOTH = {"http": True, "grpc": True}
NEITHER = {"http": False, "grpc": False}


@pytest.fixture(scope="module")
def bento(tmp_path_factory):
    """Its folder, in a store that BentoML's commands use while this module runs."""
    home = tmp_path_factory.mktemp("bentoml")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BENTOML_HOME", str(home))
        subprocess.run([*BENTOML, "build", "--quiet", ROOT], check=True)
        [source] = home.glob("bentos/whyword/*/src")
        yield source.parent


@pytest.fixture(scope="module")
def instructions(bento, tmp_path_factory):
    """Those of the Dockerfile that `bentoml containerize` writes anew for its engine, as a keyword and the rest."""
    dockerfile = tmp_path_factory.mktemp("image") / "Dockerfile"
    program = "import bentoml, sys; bentoml.container.get_containerfile('whyword:latest', output_path=sys.argv[1])"
    subprocess.run([sys.executable, "-c", program, dockerfile], check=True)
    return re.findall(r"^([A-Z]+) (.*)", dockerfile.read_text().replace("\\\n", ""), re.MULTILINE)


@pytest.fixture(scope="module")
def answers_of():
    """`answers_of(command, …)` is what tests/service/in_namespace.py says of that service."""
    has_tools = shutil.which("unshare") and shutil.which("ip")
    if not has_tools or subprocess.run([*IN_NAMESPACE, "true"]).returncode != 0:
        pytest.skip("no network namespace can be made")

    def run(command, *, cwd, variables=None):
        environment = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(ROOT)]))
        program = [*IN_NAMESPACE, sys.executable, "-m", "tests.service.in_namespace", *command]
        return json.loads(subprocess.check_output(program, cwd=cwd, env=environment | (variables or {})))

    return run


def variables_of_image(instructions, *, home):
    """What its ENV instructions set, with `home` in the place of its user's."""
    known = {"PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])}
    variables = {}
    for keyword, rest in instructions:
        if keyword not in ("ARG", "ENV"):
            continue
        for assignment in shlex.split(rest):
            name, _, value = assignment.partition("=")
            known[name] = Template(value).substitute(known).replace("/home/bentoml", str(home))
            if keyword == "ENV":
                variables[name] = known[name]
    return variables


def test_a_bento_holds_the_source_and_no_address_of_an_index(bento):
    assert (bento / "src/models/whyword/embedded/xlmr-sentiment/adapter_model.safetensors").is_file()
    assert not {".venv", ".git", "tests"} & {path.name for path in (bento / "src").iterdir()}
    assert "://" not in (bento / "env/python/requirements.txt").read_text()


def test_a_bento_serves_both_protocols_and_sends_its_traces_before_it_exits(bento, checkpoints, model, monkeypatch):
    port = free_port()
    command = [*BENTOML, "serve", "whyword:latest", "--host", "127.0.0.1", "--port", str(port)]

    with receiving_grpc() as receiver:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", receiver.url)
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")
        monkeypatch.setenv("OTEL_BSP_SCHEDULE_DELAY", str(2000 * HANG_SECONDS))
        with serve(checkpoints(), port=port, command=command) as running:
            for url in (running.url, running.grpc_url):
                base_value = Client(url).explain(TEXT).base_value
                assert base_value == pytest.approx(model.explain(TEXT).base_value, abs=1e-4)

    names = sorted(span.name for span in receiver.spans)
    assert names == sorted(2 * ["/v1/explain", "whyword.method", "whyword.model", "whyword.queue"])


@pytest.mark.parametrize("served", ["whyword:latest", "."])
def test_a_local_bentoml_serve_stays_on_loopback(bento, answers_of, served):
    answers = answers_of([*BENTOML, "serve", served], cwd=ROOT)

    assert answers == {"loopback": BOTH, "outside": NEITHER}


def test_the_image_exposes_both_ports(instructions):
    exposed = {int(port) for keyword, port in instructions if keyword == "EXPOSE"}

    assert {ServiceSettings.model_fields[name].default for name in ("port", "grpc_port")} <= exposed


def test_the_images_entry_point_answers_others_over_both_protocols(bento, instructions, answers_of, tmp_path):
    variables = variables_of_image(instructions, home=tmp_path)
    folder = shutil.copytree(bento, variables["BENTO_PATH"])
    [entry_point] = json.loads(dict(instructions)["ENTRYPOINT"].replace("/home/bentoml", str(tmp_path)))

    answers = answers_of(["bash", entry_point], cwd=folder, variables=variables)

    assert answers == {"loopback": BOTH, "outside": BOTH}
