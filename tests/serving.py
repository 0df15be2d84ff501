"""The real service in a process of its own, on loopback."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
from prometheus_client.parser import text_string_to_metric_families


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@dataclass
class Server:
    process: subprocess.Popen
    port: int
    grpc_port: int
    log_file: Path
    tls: bool = False

    @property
    def url(self):
        return f"http{'s' * self.tls}://127.0.0.1:{self.port}"

    @property
    def grpc_url(self):
        return f"grpc{'s' * self.tls}://127.0.0.1:{self.grpc_port}"

    @property
    def log(self):
        return self.log_file.read_text()

    def metric(self, name, **labels):
        """The sum of the samples that have this name and these labels."""
        families = text_string_to_metric_families(httpx.get(f"{self.url}/metrics", verify=False, timeout=60).text)
        samples = [sample for family in families for sample in family.samples if sample.name == name]
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())


def wait_until(condition, seconds=30):
    end = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < end, "waited in vain"
        time.sleep(0.02)


@contextmanager
def serve(*models, port=None, grpc_port=None, command=None, **settings):
    """Run `whyword serve`, or `command`, until the block ends. `settings` become WHYWORD_ variables."""
    port, grpc_port = port or free_port(), grpc_port or free_port()
    settings |= {"models": ",".join(map(str, models)), "port": port, "grpc_port": grpc_port, "device": "cpu"}
    environment = os.environ | {f"WHYWORD_{name.upper()}": str(value) for name, value in settings.items()}
    with tempfile.TemporaryDirectory() as scratch, (log_file := Path(scratch, "log")).open("w") as log:
        command = command or [sys.executable, "-m", "whyword_cli", "serve"]
        process = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
        server = Server(process, port, grpc_port, log_file, tls="tls_cert" in settings)

        def ready():
            assert process.poll() is None, server.log
            try:
                return httpx.get(f"{server.url}/readyz", verify=False).status_code == 200
            except httpx.TransportError:
                return False

        try:
            wait_until(ready, 180)
            yield server
        finally:
            process.terminate()
            try:
                process.wait(20)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
