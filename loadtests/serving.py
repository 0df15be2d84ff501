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


@contextmanager
def serving(models: Sequence[str] = ()) -> Iterator[tuple[str, psutil.Process]]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "whyword_cli", "serve", "--host=127.0.0.1", f"--port={port}", "--grpc-port=0"]
    command += [f"--model={model}" for model in models]
    url, began = f"http://127.0.0.1:{port}", time.perf_counter()
    with (
        subprocess.Popen(
            command, env=os.environ | {"WHYWORD_REPLY_CACHE_MB": "0"}, stderr=subprocess.DEVNULL
        ) as server,
        httpx.Client(trust_env=False) as http,
    ):
        try:
            while server.poll() is None:
                try:
                    http.get(f"{url}/readyz").raise_for_status()
                    break
                except httpx.TransportError:
                    time.sleep(0.1)
            else:
                sys.exit("whyword serve did not start; run it to see why")
            print(f"Ready in {time.perf_counter() - began:.1f} s")
            yield url, psutil.Process(server.pid)
        finally:
            server.terminate()
