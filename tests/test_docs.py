"""The manual's examples run as they are written, and its links lead somewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import httpx
import pytest

from tests.serving import serve
from whyword_client import Client

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


class Block(NamedTuple):
    language: str
    code: str

    @property
    def file_name(self):
        """A block that starts with a file's name in a comment is that file."""
        name = re.match(r"# ([\w.]+\.(?:py|toml))\n", self.code)
        return name and name[1]


def blocks_of(page):
    text = (ROOT / page).read_text(encoding="utf-8")
    return [Block(*match) for match in re.findall(r"^```(\w+)\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)]


def code_of(blocks, language):
    return "\n".join(block.code for block in blocks if block.language == language and not block.file_name)


def write_files(blocks, folder):
    for block in blocks:
        if block.file_name:
            (folder / block.file_name).write_text(block.code, encoding="utf-8")


def run(command, folder):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_tutorial_prints_what_it_shows(tmp_path):
    blocks = blocks_of("docs/tutorial.md")
    write_files(blocks, tmp_path)

    printed = run([sys.executable, "-c", code_of(blocks, "python")], tmp_path)
    printed_by_commands = run(["bash", "-ec", code_of(blocks, "sh")], tmp_path)

    shown = [block.code for block in blocks if block.language == "text"]
    assert len(shown) == 3
    for output in shown:
        assert output in printed
    assert "Verified" in printed_by_commands


@pytest.mark.embedded
def test_the_readmes_examples_run(tmp_path, users_cache, monkeypatch):
    monkeypatch.setenv("WHYWORD_CACHE", str(users_cache))
    (tmp_path / "review.txt").write_text("A warm film, with a dull ending.")
    (tmp_path / "reviews.csv").write_text("text,language\nA warm film.,en\nEn kedelig film.,da\n")
    blocks = blocks_of("README.md")
    # The first one installs, and the last needs a model of one's own.
    _, request, commands, _ = (block.code for block in blocks if block.language == "sh")

    printed = run([sys.executable, "-c", code_of(blocks, "python")], tmp_path)
    run(["bash", "-ec", commands], tmp_path)
    with serve("xlmr-sentiment") as server:
        reply = run(["bash", "-ec", request.replace("http://127.0.0.1:3000", server.url)], tmp_path)

    assert "positive" in printed
    assert "prize" in printed
    assert '"roc_auc":' in reply
    assert (tmp_path / "report.html").is_file()


def test_the_package_in_the_manual_adds_a_method_to_the_service(checkpoints, model, tmp_path, monkeypatch):
    package, installed, text = tmp_path / "package", tmp_path / "installed", "the plot is dull"
    package.mkdir()
    write_files(blocks_of("docs/methods.md"), package)
    assert sum(len(file.read_text().splitlines()) for file in package.iterdir()) < 20
    run([sys.executable, "-m", "pip", "install", "--quiet", "--target", installed, "."], package)
    monkeypatch.setenv("PYTHONPATH", str(installed), prepend=os.pathsep)
    whole, without_dull = (each.probabilities["positive"] for each in model.predict([text, "the plot is"]))

    with serve(checkpoints()) as server:
        assert "leave-one-out" in httpx.get(f"{server.url}/v1/models").json()["models"][0]["methods"]
        for url in server.url, server.grpc_url:
            with Client(url) as client:
                result = client.explain(text, method="leave-one-out", label="positive")
            assert result.words[-1].score == pytest.approx(whole - without_dull)
    command = ["whyword", "explain", "--model", checkpoints(), "--method", "leave-one-out", "--json", text]
    assert '"method":"leave-one-out"' in run(command, tmp_path)


def anchors_of(page):
    headings = re.findall(r"^#+ (.+)$", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text(encoding="utf-8")):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append(link)

    assert broken == []
