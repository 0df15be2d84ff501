import os
import subprocess
import sys

import pytest

import whyword
from tests.batches import assert_same, count_lines, lines, running, wait_for_lines, write_rows
from tests.ray_cluster import two_nodes
from tests.serving import free_port, wait_until
from whyword.schema import MOST_CHARACTERS, ExplainRequest
from whyword.workflows.batches.cluster import ActorPool, Cluster, _blocks, _next_dataset, plan
from whyword_cli.main import main


@pytest.fixture(scope="module")
def cluster(users_cache):
    pytest.importorskip("ray.data", reason="needs the ray extra")
    with two_nodes() as started:
        yield started


@pytest.mark.parametrize(
    ("nodes", "device", "actors", "pool"),
    [
        ([{"CPU": 8, "GPU": 2}, {"CPU": 8, "GPU": 1}, {"CPU": 4}], "auto", None, ActorPool(3, cpus=0, gpus=1)),
        ([{"CPU": 8, "GPU": 2}], "cpu", None, ActorPool(2, cpus=4, gpus=0)),
        ([{}, {"CPU": 2}, {"CPU": 7}], "auto", None, ActorPool(4, cpus=2, gpus=0)),
        ([{"CPU": 64}], "auto", 3, ActorPool(3, cpus=4, gpus=0)),
    ],
)
def test_an_actor_gets_a_gpu_or_its_share_of_cpus(nodes, device, actors, pool):
    assert plan(nodes, device, actors) == pool


def test_cuda_without_a_gpu_is_refused():
    with pytest.raises(whyword.DeviceUnavailable):
        plan([{"CPU": 8}], "cuda")


def test_a_dead_address_is_refused_at_once():
    with pytest.raises(whyword.Unavailable, match="no Ray cluster answers"):
        Cluster(f"127.0.0.1:{free_port()}")


def test_a_worker_killed_under_it_costs_no_row(cluster, checkpoints, tmp_path):
    rows, output = write_rows(tmp_path / "rows.jsonl", 1500), tmp_path / "out.jsonl"
    flags = "--method", "lrp", "--model", str(checkpoints())
    main(["batch", str(rows), str(tmp_path / "local.jsonl"), *flags])

    with running(rows, output, *flags, "--ray", cluster.address, env=cluster.environment) as batch:
        wait_for_lines(batch, output, 1)
        wait_until(lambda: len(cluster.actors()) == 2)
        actors = cluster.actors()
        assert actors[0].ppid() != actors[1].ppid(), "each node runs one"
        assert cluster.hosts() - {"::1"} == {"127.0.0.1"}
        actors[0].kill()
        assert count_lines(output) < 1200
        assert "holds all 1500 rows" in batch.stderr.read()

    assert_same(output, tmp_path / "local.jsonl")


def test_a_row_that_always_kills_its_actor_fails_alone(cluster, checkpoints, tmp_path):
    texts = [f"good film {number}" for number in range(80)]
    texts[70], texts[75] = "kill", "a" * (MOST_CHARACTERS + 1)
    rows, output = tmp_path / "rows.txt", tmp_path / "out.jsonl"
    rows.write_text("\n".join(texts))
    flags = "--method", "lrp", "--model", checkpoints(), "--ray", cluster.address

    with running(
        rows, output, *flags, program="tests.ray_killer", env=cluster.environment, stdout=subprocess.PIPE
    ) as batch:
        printed, report = batch.communicate(timeout=240)

    assert (batch.returncode, printed) == (1, ""), report
    texts[70], texts[75] = "actor_died", "too_large"
    assert [line.get("text") or line["error"]["code"] for line in lines(output)] == texts


def test_long_texts_go_to_ray_a_few_at_a_time():
    blocks = enumerate(_blocks([ExplainRequest(text="a" * MOST_CHARACTERS, method="lrp")] * 300))

    assert [len(_next_dataset(blocks)) for _ in range(2)] == [256, 44]


def test_a_model_that_a_node_lacks_is_named_without_a_traceback(cluster, tmp_path):
    rows = write_rows(tmp_path / "rows.jsonl", 2)
    command = rows, tmp_path / "out.jsonl", "--model", tmp_path / "nowhere", "--ray", cluster.address

    with running(*command, env=cluster.environment) as batch:
        complaint = batch.stderr.read()
        assert batch.wait() == 2

    assert "on the Ray node" in complaint
    assert "there is no folder" in complaint
    assert "Traceback" not in complaint


def test_a_wrapped_pipeline_in_the_working_folder_runs_on_the_nodes(cluster, tmp_path):
    (tmp_path / "mine.py").write_text("from tests.workflows.reviews import pipeline\n")
    rows = write_rows(tmp_path / "rows.jsonl", 20)
    main(["batch", str(rows), str(tmp_path / "local.jsonl"), "--model", "python:tests.workflows.reviews:pipeline"])
    flags = "--model", "python:mine:pipeline", "--ray", cluster.address
    environment = cluster.environment | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}

    with running(rows, "out.jsonl", *flags, env=environment, cwd=tmp_path) as batch:
        assert "holds all 20 rows" in batch.stderr.read()

    assert_same(tmp_path / "out.jsonl", tmp_path / "local.jsonl")


JOINING_FIRST = """
import sys, ray, whyword
ray.init(address=sys.argv[1])
results = whyword.workflows.batch(["good film"], model="python:tests.workflows.reviews:lexicon", ray=sys.argv[1])
print(results[0].prediction.label, ray.is_initialized())
"""


def test_a_program_that_has_joined_the_cluster_stays_joined(cluster):
    command = [sys.executable, "-c", JOINING_FIRST, cluster.address]

    done = subprocess.run(command, env=cluster.environment, capture_output=True, text=True, timeout=240)

    assert "positive True" in done.stdout.splitlines(), done.stderr
