"""Run a model over a corpus. Each workflow is one function, which the command of the same name calls.

A workflow is imported when it is first used, since some need libraries that take seconds to import.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from whyword.workflows.calibrating import calibrate
    from whyword.workflows.debugging.workflow import debug
    from whyword.workflows.evaluating import evaluate
    from whyword.workflows.explaining import batch
    from whyword.workflows.predicting import predict

__all__ = ["batch", "calibrate", "debug", "evaluate", "predict"]

_HOMES = {
    "batch": "explaining",
    "calibrate": "calibrating",
    "debug": "debugging.workflow",
    "evaluate": "evaluating",
    "predict": "predicting",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
