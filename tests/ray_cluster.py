"""A real Ray cluster of two nodes that talks to nothing but loopback. Run as a program, it lives until its input ends.

Turning off the dashboard and usage statistics is not enough. Ray's API server would still ask three clouds' metadata
addresses where it runs, and report that statistics are off, so that process is never started.
"""

import os
import secrets
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import psutil

LOOPBACK = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Despite its name it holds everywhere: without it, Ray finds its own address by routing to a public one.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
}


@dataclass
class RunningCluster:
    address: str
    environment: dict
    process: psutil.Process

    def actors(self):
        """The processes of this cluster that hold a model."""
        return [child for child, title in self._ask(psutil.Process.cmdline) if "_Worker" in " ".join(title)]

    def hosts(self):
        """Every address that its processes listen on or are connected to."""
        ends = []
        for _, connections in self._ask(psutil.Process.net_connections):
            for connection in connections:
                ends += [connection.laddr, connection.raddr]
        return {end.ip.removeprefix("::ffff:") for end in ends if end}

    def _ask(self, question):
        for child in self.process.children(recursive=True):
            with suppress(psutil.Error):  # Idle workers come and go.
                yield child, question(child)


@contextmanager
def two_nodes():
    with tempfile.TemporaryDirectory(prefix="ray") as scratch:  # A socket's path must be short.
        token = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex()}  # Or Ray saves one in ~/.ray.
        environment = os.environ | LOOPBACK | token | {"RAY_TMPDIR": scratch}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen([sys.executable, __file__], env=environment, **pipes) as head:
            address = next(line.split()[1] for line in head.stdout if line.startswith("address "))
            yield RunningCluster(address, environment, psutil.Process(head.pid))


def main():
    assert LOOPBACK.items() <= os.environ.items()
    from ray._private.node import Node
    from ray.cluster_utils import Cluster

    assert hasattr(Node, "start_api_server")
    Node.start_api_server = lambda *arguments, **options: None
    cluster = Cluster()
    try:
        for _ in range(2):
            cluster.add_node(num_cpus=1, node_ip_address="127.0.0.1", include_dashboard=False, no_monitor=True)
        print("address", cluster.address, flush=True)
        sys.stdin.read()
    finally:
        cluster.shutdown()


if __name__ == "__main__":
    main()
