"""A kill or a full disk at any moment leaves a run that the same command finishes."""

import errno
import itertools
import json
import os
import resource
import shutil
import sys
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import Mock, patch

import pytest

import whyword
from tests.results import write
from whyword_cli.main import main
from whyword_training import loop

OUTPUT = Path("runs/out")
ROWS = [{"text": "good film", "label": "up"}, {"text": "bad film", "label": "down"}]


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(loop, "_SECONDS_BETWEEN_SAVES", 0)
    monkeypatch.setattr(loop, "_WORK_PER_SAVE", 0)
    OUTPUT.parent.mkdir()


@pytest.fixture
def base(checkpoints):
    return checkpoints("bert", num_hidden_layers=1)


@pytest.fixture(params=["--batch-size=2", "--lora"], ids=["full", "lora"])
def train(request, base):
    data = write(Path("data.jsonl"), ROWS)
    return ["train", str(data), str(OUTPUT), "--base", str(base), "--epochs=1", request.param]


@pytest.fixture
def experiment(base):
    write(Path("train.jsonl"), ROWS)
    write(Path("test.jsonl"), [{"text": row["text"], "gold": row["label"], "language": "en"} for row in ROWS])
    Path("recipe.toml").write_text(
        f"""models = [{json.dumps(str(base))}]
        protocols = ["base"]
        train = {{ data = {{ en = "train.jsonl" }}, epochs = 1 }}
        test = {{ data = "test.jsonl", methods = ["lrp"] }}"""
    )
    return ["experiment", "recipe.toml", str(OUTPUT)]


@contextmanager
def before_each_change(action, names=("mkdir", "fsync", "replace", "unlink", "rmdir")):
    """Call `action` before each step that makes, syncs, moves or removes something."""

    def preceded(change):
        def step(*arguments, **options):
            action()
            return change(*arguments, **options)

        return step

    with pytest.MonkeyPatch.context() as monkeypatch:
        for name in names:
            monkeypatch.setattr(os, name, preceded(getattr(os, name)))
        yield


@contextmanager
def room_for(size):
    """No file can grow past `size` bytes, whichever library writes it."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        with patch.object(sys, "dont_write_bytecode", True):  # Python would keep a module's cache that was cut short.
            yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def on_disk(folder=OUTPUT.parent):
    """Each file's content, and None for each folder."""
    return {path: path.read_bytes() if path.is_file() else None for path in sorted(folder.rglob("*"))}


def restore(state):
    shutil.rmtree(OUTPUT.parent)
    OUTPUT.parent.mkdir()
    for path, content in state.items():
        if content is None:
            path.mkdir()
        else:
            path.write_bytes(content)


def states_after_a_kill(command):
    """What is on the disk at each moment of an undisturbed run. The last is its result."""
    states = []
    with before_each_change(lambda: states.append(on_disk())):
        assert main(command) == 0
    return [state for state, _ in itertools.groupby([*states, on_disk()])]


def outside_hidden_folders(state):
    return {path: content for path, content in state.items() if not any(part[0] == "." for part in path.parts)}


def test_training_is_finished_after_a_kill_at_any_moment(train):
    *interrupted, finished = states_after_a_kill(train)

    assert len(interrupted) > 15
    for state in interrupted:
        restore(state)
        assert main(train) == 0, list(state)
        assert on_disk() == finished


def test_a_model_that_is_half_saved_does_not_load(train):
    *interrupted, finished = states_after_a_kill(train)
    model_files = finished.keys() - {OUTPUT / "training.json"}
    half_saved = [state for state in interrupted if OUTPUT / "config.json" in state and model_files - state.keys()]

    assert half_saved
    for state in half_saved:
        restore(state)
        with pytest.raises(whyword.UnsupportedModel, match="still being trained"):
            whyword.load(OUTPUT, device="cpu")


def test_training_is_finished_after_a_failure_of_any_sync_or_rename(train, capsys):
    steps = []
    with before_each_change(lambda: steps.append(None), ("fsync", "replace")):
        assert main(train) == 0
    finished = on_disk()

    assert len(steps) > 10
    for step in range(len(steps)):
        restore({})
        outcomes = [*[None] * step, OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))]
        with before_each_change(Mock(side_effect=outcomes), ("fsync", "replace")):
            assert main(train) == 1
        assert os.strerror(errno.ENOSPC) in capsys.readouterr().err
        assert (main(train), on_disk()) == (0, finished)


@pytest.mark.parametrize(("size", "saves_state"), [(0, False), (1500, False), (3000, False), (3000, True)])
def test_training_is_finished_after_a_full_disk(train, size, saves_state, monkeypatch, capsys):
    monkeypatch.setattr(loop, "_SECONDS_BETWEEN_SAVES", 0 if saves_state else 1000)

    with room_for(size):
        status = main(train)

    message = capsys.readouterr().err.splitlines()[-1]
    assert (status, os.strerror(errno.EFBIG) in message, message.endswith("[storage_error]")) == (1, True, True)
    assert main(train) == 0
    assert whyword.load(OUTPUT, device="cpu").labels == ["down", "up"]


def test_an_experiment_is_finished_after_a_kill_at_any_moment(experiment):
    *interrupted, finished = states_after_a_kill(experiment)
    # A hidden folder is thrown away unread, so the fullest of the states that differ only there stands for all.
    distinct = [max(alike, key=len) for _, alike in itertools.groupby(interrupted, outside_hidden_folders)]

    assert len(distinct) > 15
    for state in distinct:
        restore(state)
        assert main(experiment) == 0, list(state)
        assert (OUTPUT / "tables.md").read_bytes() == finished[OUTPUT / "tables.md"]
        assert not list(OUTPUT.rglob("partial")), "something half written is left"


def test_an_export_leaves_nothing_behind_after_a_full_disk_or_a_kill(base, capsys):
    command = ["export", str(base), str(OUTPUT)]
    with room_for(3000):
        status = main(command)
    assert (status, capsys.readouterr().err.endswith("[storage_error]\n"), on_disk()) == (1, True, {})

    *interrupted, finished = states_after_a_kill(command)
    restore(max(interrupted, key=len))

    assert (main(command), on_disk()) == (0, finished)
