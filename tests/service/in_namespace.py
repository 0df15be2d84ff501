"""A program for a network namespace of its own, where a service may listen on all addresses and reach nobody.

It runs its arguments as a service on the default ports, and prints as JSON whether that answers on loopback, and at
another address, such as a container has.
"""

import json
import subprocess
import sys

import whyword
from tests.serving import serve
from whyword_client import Client

OWN_ADDRESS = "192.0.2.1"
PORTS = {"http": 3000, "grpc": 50051}


def answers_at(url):
    try:
        with Client(url, retries=0) as client:
            client.explain("a good film")
    except whyword.Unavailable:
        return False
    return True


def main():
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    subprocess.run(["ip", "address", "add", OWN_ADDRESS, "dev", "lo"], check=True)
    model = "python:tests.service.user_code:count_good"
    with serve(model, port=PORTS["http"], grpc_port=PORTS["grpc"], command=sys.argv[1:]):
        answers = {
            place: {scheme: answers_at(f"{scheme}://{address}:{port}") for scheme, port in PORTS.items()}
            for place, address in [("loopback", "127.0.0.1"), ("outside", OWN_ADDRESS)]
        }
    print(json.dumps(answers))


if __name__ == "__main__":
    main()
