"""`whyword serve` on loopback, with the reply cache off, for as long as a benchmark needs it."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import httpx
import psutil

_HOST = "127.0.0.1"
_SECONDS_BETWEEN_TRIES = 0.1


@contextmanager
def serving(models: Sequence[str] = ()) -> Iterator[tuple[str, psutil.Process]]:
    """The URL and the process of a service that is ready. Without `models` it has the default one."""
    port = _free_port()
    url = f"http://{_HOST}:{port}"
    command = [sys.executable, "-m", "whyword_cli", "serve", f"--host={_HOST}", f"--port={port}", "--grpc-port=0"]
    command += [f"--model={model}" for model in models]
    environment = os.environ | {"WHYWORD_REPLY_CACHE_MB": "0"}
    began = time.perf_counter()
    with subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL) as server:
        try:
            _wait_until_ready(url, server)
            print(f"Ready in {time.perf_counter() - began:.1f} s")
            yield url, psutil.Process(server.pid)
        finally:
            server.terminate()


def _free_port() -> int:
    with socket.create_server((_HOST, 0)) as listener:
        _, port = listener.getsockname()
    return int(port)


def _wait_until_ready(url: str, server: subprocess.Popen[bytes]) -> None:
    with httpx.Client(trust_env=False) as http:
        while server.poll() is None:
            try:
                http.get(f"{url}/readyz").raise_for_status()
                return
            except httpx.TransportError:
                time.sleep(_SECONDS_BETWEEN_TRIES)
    sys.exit("whyword serve did not start; run it to see why")
