"""Times explain requests for `arithmetic.py`: a line of JSON in, and a line of JSON out.

It runs as a script on any checkout of whyword, so it uses nothing but the public API.
"""

import json
import sys
import time
from collections.abc import Callable
from typing import Any

import whyword


class RuntimeClock:
    """Adds up the seconds within ONNX Runtime's own calls. Binding their inputs and outputs counts as ours."""

    def __init__(self) -> None:
        import onnxruntime  # Only once whyword has turned its telemetry off.

        self.seconds = 0.0
        session_class = onnxruntime.InferenceSession
        session_class.run = self._timed(session_class.run)
        session_class.run_with_iobinding = self._timed(session_class.run_with_iobinding)

    def _timed(self, run: Callable[..., Any]) -> Callable[..., Any]:
        def timed_run(*arguments: Any, **options: Any) -> Any:
            began = time.perf_counter()
            outputs = run(*arguments, **options)
            self.seconds += time.perf_counter() - began
            return outputs

        return timed_run


def main() -> None:
    model = whyword.load(sys.argv[1])
    clock = RuntimeClock()
    print(json.dumps({"source": whyword.__file__}), flush=True)
    for line in sys.stdin:
        request = json.loads(line)
        clock.seconds = 0.0
        began = time.perf_counter()
        model.explain(**request)
        spent = time.perf_counter() - began
        print(json.dumps({"inside": clock.seconds, "outside": spent - clock.seconds}), flush=True)


if __name__ == "__main__":
    main()
