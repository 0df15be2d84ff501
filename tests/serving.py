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

ROOT = Path(__file__).parents[1]
HANG_SECONDS = 300
"""A wait that no load on the machine explains. It is never what a test checks."""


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
        families = text_string_to_metric_families(
            httpx.get(f"{self.url}/metrics", verify=False, timeout=HANG_SECONDS).text
        )
        samples = [sample for family in families for sample in family.samples if sample.name == name]
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())

    def advance(self, seconds):
        """Move a driven service's clock."""
        self._command(f"advance {seconds}")

    @contextmanager
    def holding_calls(self):
        """In this block, a driven service's next model call does not end."""
        self._held_before = self.log.count("driven: a call is held")
        self._command("hold")
        try:
            yield
        finally:
            self._command("release")

    def wait_for_held_call(self):
        wait_until(lambda: self.log.count("driven: a call is held") > self._held_before)

    def _command(self, line):
        done_before = self.log.count("driven: done")
        self.process.stdin.write(f"{line}\n".encode())
        self.process.stdin.flush()
        wait_until(lambda: self.log.count("driven: done") > done_before)


def wait_until(condition, seconds=HANG_SECONDS):
    end = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < end, "waited in vain"
        time.sleep(0.02)


@contextmanager
def serve(*models, port=None, grpc_port=None, command=None, driven=False, python_path=(), **settings):
    """Run `whyword serve`, or `command`, until the block ends. `settings` become WHYWORD_ variables.

    A `driven` service is that of tests/service/driven.py: its clock stands still, and its models have a fixed pace.
    """
    port, grpc_port = port or free_port(), grpc_port or free_port()
    settings |= {"models": ",".join(map(str, models)), "port": port, "grpc_port": grpc_port, "device": "cpu"}
    environment = os.environ | {f"WHYWORD_{name.upper()}": str(value) for name, value in settings.items()}
    folders = [*map(str, python_path), os.environ.get("PYTHONPATH"), str(ROOT)]
    environment["PYTHONPATH"] = os.pathsep.join(filter(None, folders))
    program = ["tests.service.driven"] if driven else ["whyword_cli", "serve"]
    with tempfile.TemporaryDirectory() as scratch, (log_file := Path(scratch, "log")).open("w") as log:
        command = command or [sys.executable, "-m", *program]
        process = subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=log, stderr=log)
        server = Server(process, port, grpc_port, log_file, tls="tls_cert" in settings)

        def ready():
            assert process.poll() is None, server.log
            try:
                return httpx.get(f"{server.url}/readyz", verify=False).status_code == 200
            except httpx.TransportError:
                return False

        try:
            wait_until(ready)
            yield server
        finally:
            process.terminate()
            try:
                process.wait(20)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
            process.stdin.close()
