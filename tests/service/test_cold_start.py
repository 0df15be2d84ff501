"""A command imports only what its request needs, and a ready service has nothing left to import or open."""

import subprocess
import sys

import httpx
import pytest

import whyword
from loadtests.cold_start import post, requests_for
from tests.serving import serve
from whyword_client import Client

LISTING_IMPORTS = """
import sys
from whyword_cli.main import main
try:
    sys.exit(main(sys.argv[1:]))
finally:
    print(*sys.modules, file=sys.stderr)
"""
ANNOUNCING_SLOW_STEPS = """
import functools, sys
from whyword.backends.onnx.devices import ort
from whyword.tasks import cost
from whyword_cli.main import main

def announcing(step, function):
    def call(*arguments, **options):
        print("SLOW STEP:", step, file=sys.stderr, flush=True)
        return function(*arguments, **options)
    return call

def announce_import(event, arguments):
    if event == "import":
        print("SLOW STEP: import", arguments[0], file=sys.stderr, flush=True)

sys.addaudithook(announce_import)
ort.InferenceSession.__init__ = announcing("session", ort.InferenceSession.__init__)
cost._slowness = functools.cache(announcing("timing", cost._slowness))
main(["serve"])
"""
ENGINE = {"numpy", "onnxruntime", "tokenizers"}
OF_OTHER_WORK = {
    *("bentoml", "grpc", "httpx", "huggingface_hub", "lime", "matplotlib", "numba", "onnx"),
    *("pandas", "pyarrow", "scipy", "shap", "sklearn", "torch", "transformers"),
}
OF_OTHER_COMMANDS = {"chardet", "whyword_cli.batch", "whyword_cli.train", "whyword_training"}
SENTENCES = [f"A warm, funny film of {number} parts." for number in range(30)]


def imported_by(*arguments):
    done = subprocess.run([sys.executable, "-c", LISTING_IMPORTS, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return set(done.stderr.splitlines()[-1].split())


def slow_steps(log):
    return [line.removeprefix("SLOW STEP: ") for line in log.splitlines() if line.startswith("SLOW STEP")]


def test_the_help_imports_no_engine():
    modules = imported_by("--help")

    assert "whyword_cli.forward" in modules
    assert modules & (ENGINE | OF_OTHER_WORK) == set()


@pytest.mark.parametrize("arguments", ["predict", "explain", "explain --method lrp", "explain --method shap"])
def test_a_command_on_a_known_model_imports_nothing_of_other_work(model, checkpoints, arguments):
    command = [*arguments.split(), "--model", str(checkpoints()), "--device", "cpu", SENTENCES[0]]
    model.explain(SENTENCES[0])  # The first use fills the cache.

    modules = imported_by(*command)

    assert modules >= ENGINE
    assert modules & (OF_OTHER_WORK | OF_OTHER_COMMANDS) == set()


def test_after_readyz_no_request_imports_opens_or_times_anything(checkpoints, heads):
    folders = checkpoints(), heads("choice"), heads("mask")
    with (
        serve(*folders, command=[sys.executable, "-c", ANNOUNCING_SLOW_STEPS]) as server,
        httpx.Client(base_url=server.url, timeout=60) as http,
        Client(server.grpc_url) as over_grpc,
    ):
        before_ready = slow_steps(server.log)

        for model in over_grpc.models():
            for request in requests_for(model, SENTENCES).values():
                post(http, request._replace(body={**request.body, "model": model.name}))
        over_grpc.explain(SENTENCES[0], faithfulness=True, settle=True)

        assert {"session", "timing", "import grpc"} <= set(before_ready)
        assert slow_steps(server.log)[len(before_ready) :] == []


def test_a_model_opens_only_the_graph_that_a_request_runs(checkpoints):
    model = whyword.load(checkpoints(), device="cpu")
    sessions = model.classifier.backend._sessions
    assert not sessions.opened()

    model.explain(SENTENCES[0], method="lrp")

    assert len(sessions.opened()) == 1


def test_ig_and_lrp_share_a_session_and_lrp_keeps_its_bits(checkpoints):
    model = whyword.load(checkpoints(), device="cpu")
    before = model.explain(SENTENCES[0], method="lrp")

    model.explain(SENTENCES[0], method="ig")

    assert model.explain(SENTENCES[0], method="lrp") == before
    assert len(model.classifier.backend._sessions.opened()) == 2  # ig's prediction runs in the forward graph.
