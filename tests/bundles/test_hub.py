"""Hub ids, through the real hub client and a stand-in for the hub on loopback."""

import hashlib
import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants, hf_hub_download

import whyword
from tests.tiny import edit

NAME = "someone/tiny"


class Hub:
    """One repository, whose main branch holds what `folder` holds now."""

    def __init__(self, folder):
        self.folder, self.state, self.downloaded = folder, "up", []

    def files(self):
        return {path.name: path.read_bytes() for path in sorted(self.folder.iterdir())}

    def answer(self, path):
        files = self.files()
        commit = hashlib.sha1(b"".join(files.values())).hexdigest()
        if NAME not in path:
            return 404, b"", {}  # The client also asks the hub for lists of its own, now and then.
        if self.state == "away":
            return 418, b"", {}  # The client would try a 503 again for half a minute.
        if "/revision/" in path or path.endswith(NAME):
            return 200, json.dumps({"id": NAME, "sha": commit}).encode(), {}
        if "/tree/" in path:
            entries = [
                {"type": "file", "path": name, "size": len(content), "oid": hashlib.sha1(content).hexdigest()}
                for name, content in files.items()
            ]
            return 200, json.dumps(entries).encode(), {}
        if self.state == "gated":
            return 403, b"", {"X-Error-Code": "GatedRepo"}
        self.downloaded.append(name := path.rpartition("/")[2])
        return 200, files[name], {"X-Repo-Commit": commit, "ETag": hashlib.sha256(files[name]).hexdigest()}


@pytest.fixture
def hub(checkpoints, tmp_path, monkeypatch):
    hub = Hub(shutil.copytree(checkpoints("bert"), tmp_path / "repository"))

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, body, headers = hub.answer(self.path.partition("?")[0])
            self.send_response(status)
            for name, value in (headers | {"Content-Length": len(body)}).items():
                self.send_header(name, value)
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(body)

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", address + "/{repo_id}/resolve/{revision}/{filename}"
        )
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "downloads"))
        monkeypatch.setenv("WHYWORD_CACHE", str(tmp_path / "cache"))
        yield hub
        server.shutdown()


def test_a_hub_id_follows_its_branch_and_works_from_the_cache_while_the_hub_is_away(hub):
    (hub.folder / "modeling.py").write_text("print('code')")
    (hub.folder / "pytorch_model.bin").write_text("a pickle")
    assert whyword.load(NAME).labels == ["negative", "positive"]

    edit(hub.folder / "config.json", id2label={"0": "down", "1": "up"})
    assert whyword.load(NAME).labels == ["down", "up"]
    hub.state = "away"

    assert whyword.load(NAME).labels == ["down", "up"]
    assert not {"modeling.py", "pytorch_model.bin"} & set(hub.downloaded)


@pytest.mark.parametrize("cached", [[], ["config.json"]])
def test_a_first_load_during_an_outage_says_so_and_leaves_no_lasting_failure(hub, cached):
    for file in cached:
        hf_hub_download(NAME, file)
    hub.state = "away"
    with pytest.raises(whyword.StorageError, match="cannot download") as refusal:
        whyword.load(NAME)

    hub.state = "up"

    assert refusal.value.code == "download_failed"
    assert whyword.load(NAME).labels == ["negative", "positive"]


def test_a_gated_repository_says_so(hub):
    hub.state = "gated"

    with pytest.raises(whyword.ModelNotFound, match=r"gated.*HF_TOKEN"):
        whyword.load(NAME)


def test_a_repository_with_a_pickle_alone_names_the_command(hub):
    (hub.folder / "model.safetensors").rename(hub.folder / "pytorch_model.bin")

    with pytest.raises(whyword.UnsupportedModel, match=f"`whyword export {NAME} tiny-bundle --allow-pickle`"):
        whyword.load(NAME)


def test_a_damaged_download_is_noticed(hub):
    weights = whyword.load(NAME).location.source / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-400] + bytes(400))

    with pytest.raises(whyword.UnsupportedModel, match=r"download of model\.safetensors is damaged"):
        whyword.load(NAME)
