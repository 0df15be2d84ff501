"""The light install that docs/client.md gives, in a fresh environment. It needs the package index."""

import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).parents[2]
PROGRAM = """
import sys, whyword
from whyword_client import Client
try:
    client = Client(sys.argv[1])
    [result] = client.explain_many(["En varm, sjov film."], rationale={"span": ["varm"]})
    print(result.words[1].text, result.rationale.span, len(client.predict(["fin", ["a", "b"]])))
except whyword.Error as error:
    print(error.message)
"""


def test_the_client_needs_only_httpx_and_pydantic_and_for_grpc_two_more(server, tmp_path):
    venv.create(tmp_path)
    python = tmp_path / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")

    def install(*packages):
        command = [sys.executable, "-m", "pip", "--python", python, "install", "--quiet", "--no-compile"]
        subprocess.run([*command, *packages], check=True)

    def run(url):
        done = subprocess.run([python, "-I", "-c", PROGRAM, url], capture_output=True, text=True)
        return done.stdout + done.stderr

    install("httpx", "pydantic")
    install("--no-deps", ROOT)
    assert run(server.url) == "varm [1] 2\n"
    assert "pip install grpcio protobuf" in run(server.grpc_url)
    assert len(list(tmp_path.rglob("whyword/rpc/v1/whyword.proto"))) == 1

    install("grpcio", "protobuf<6")  # Older than the compiler of our descriptors, which must not matter.
    assert run(server.grpc_url) == "varm [1] 2\n"
