import pytest

from tests.batches import assert_same, count_lines, lines, running, wait_for_lines, write_rows
from tests.serving import free_port, serve
from whyword_cli.main import main

ROWS = 200


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    return write_rows(tmp_path_factory.mktemp("batch") / "rows.jsonl", ROWS)


@pytest.fixture(scope="module")
def undisturbed(rows, checkpoints):
    output = rows.with_name("local.jsonl")
    main(["batch", str(rows), str(output), "--method", "lrp", "--model", str(checkpoints())])
    return output


def test_grpc_gives_the_rows_of_a_local_run(server, rows, undisturbed, tmp_path):
    assert main(["batch", str(rows), str(tmp_path / "out.jsonl"), "--method", "lrp", "--url", server.grpc_url]) == 1

    assert_same(tmp_path / "out.jsonl", undisturbed)


@pytest.mark.parametrize("address", ["url", "grpc_url"])
def test_a_text_past_the_services_limit_or_our_own_fails_its_row(server, tmp_path, address):
    rows, output = tmp_path / "rows.txt", tmp_path / "out.jsonl"
    rows.write_text("\n".join(["good", "😀" * 1_000_000, "a" * 12_000_000, "bad"]), encoding="utf-8")

    assert main(["batch", str(rows), str(output), "--method", "lrp", "--url", getattr(server, address)]) == 1

    outcomes = [line.get("text") or line["error"]["code"] for line in lines(output)]
    assert outcomes == ["good", "too_large", "too_large", "bad"]


def test_a_model_that_is_not_served_is_wrong_use(server, rows, tmp_path, capsys):
    assert main(["batch", str(rows), str(tmp_path / "out.jsonl"), "--url", server.url, "--model", "other"]) == 2

    assert "only 'xlm-roberta', 'bert'" in capsys.readouterr().err


def test_a_server_killed_under_it_costs_no_row(checkpoints, rows, undisturbed, tmp_path):
    output, port = tmp_path / "out.jsonl", free_port()
    command = rows, output, "--method", "lrp", "--url", f"http://127.0.0.1:{port}"

    # The server stays away, so the run ends.
    with serve(checkpoints(), port=port) as server, running(*command, "--retries", 0) as batch:
        wait_for_lines(batch, output, 20)
        server.process.kill()
        assert batch.stderr.read().endswith("[unavailable]\n")
        assert batch.wait() == 1

    # The server comes back, so the resumed run goes on by itself.
    with serve(checkpoints(), port=port) as server, running(*command, "--retries", 30) as batch:
        wait_for_lines(batch, output, count_lines(output) + 20)
        server.process.kill()
        server.process.wait()
        assert count_lines(output) < ROWS
        with serve(checkpoints(), port=port):
            assert f"holds all {ROWS} rows" in batch.stderr.read()

    assert_same(output, undisturbed)
