"""The log in which the stand-ins for CUDA's libraries record their calls.

A line has a process id, a kind (kernel, call, math, alloc, free or copy) and details, between tabs.
"""

import os
from collections import Counter
from pathlib import Path

_TF32_MATH_MODE = "3"


class CudaLog:
    """It reads on from where it last stopped. Its figures are of all that it has read of this process."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._position = 0
        self._bytes_by_address: dict[str, int] = {}
        self.peak_bytes = 0
        self.tf32_products = 0

    @property
    def held_bytes(self) -> int:
        """What is allocated on the device, and not yet freed."""
        return sum(self._bytes_by_address.values())

    def read(self) -> Counter[str]:
        """How often each kind of event, and each direction of copy, has happened since the last reading."""
        with self._file.open() as stream:
            stream.seek(self._position)
            lines = stream.readlines()
            self._position = stream.tell()
        events = Counter[str]()
        for line in lines:
            process, kind, *details = line.rstrip("\n").split("\t")
            if int(process) != os.getpid():
                continue
            self._record(kind, details)
            event = f"copies from {details[0]}" if kind == "copy" else kind
            events[event] += 1
        return events

    def _record(self, kind: str, details: list[str]) -> None:
        if kind == "alloc":
            address, size, *_ = details
            self._bytes_by_address[address] = int(size)
            self.peak_bytes = max(self.peak_bytes, self.held_bytes)
        elif kind == "free":
            address, *_ = details
            self._bytes_by_address.pop(address, None)
        elif kind == "math" and details[0] == _TF32_MATH_MODE:
            self.tf32_products += 1
