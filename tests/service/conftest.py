import pytest

from tests.serving import serve


@pytest.fixture(scope="session")
def driven(checkpoints):
    """As `server`, but its clock stands still, so that no load on the machine makes it refuse or stop a request."""
    with serve(checkpoints(), checkpoints("bert"), driven=True) as running:
        yield running


@pytest.fixture(scope="session")
def outside_package(tmp_path_factory):
    """A folder for the import path: an installed package with three methods, and a module that tells of its import."""
    folder = tmp_path_factory.mktemp("site")
    metadata = folder / "outside-1.0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: outside\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text(
        "[whyword.methods]\n"
        "leave-one-out = tests.service.user_code:leave_one_out\n"
        "two-words = tests.service.user_code:two_words_only\n"
        "endless = tests.service.user_code:endless\n"
    )
    (folder / "canary.py").write_text(
        'from tests.service.user_code import count_good as model\nprint("canary was imported", flush=True)\n'
    )
    return folder


@pytest.fixture(scope="session")
def wrapped(checkpoints, outside_package):
    """A driven service with a function, a scikit-learn pipeline and a tiny XLM-R, and with the outside methods."""
    sources = [f"python:tests.service.user_code:{name}" for name in ("count_good", "pipeline")]
    with serve(*sources, checkpoints(), python_path=[outside_package], driven=True) as running:
        yield running
