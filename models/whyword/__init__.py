"""Why did a multilingual text model decide as it did, and would a person give the same reasons?

Importing this package needs pydantic alone. What needs more is imported when it is first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from whyword.defaults import DEFAULT_MODEL
from whyword.errors import (
    DeadlineExceeded,
    DeviceUnavailable,
    Error,
    InvalidInput,
    MethodFailed,
    ModelFailed,
    ModelNotFound,
    Overloaded,
    StorageError,
    TooLarge,
    Unauthenticated,
    Unavailable,
    UnsupportedModel,
)
from whyword.evaluation.rbo import rbo_ext
from whyword.schema import (
    Agreement,
    Choice,
    ExplainRequest,
    Explanation,
    Failure,
    ModelInfo,
    Prediction,
    Probe,
    Rationale,
    Word,
)
from whyword.version import __version__

if TYPE_CHECKING:
    from whyword import workflows
    from whyword.loading import load
    from whyword.methods.masked import Attribution, MaskedText
    from whyword.methods.method import Method, MethodCost, Workload
    from whyword.methods.registry import register_method
    from whyword.model import Model
    from whyword.wrapping import wrap

__all__ = [
    "DEFAULT_MODEL",
    "Agreement",
    "Attribution",
    "Choice",
    "DeadlineExceeded",
    "DeviceUnavailable",
    "Error",
    "ExplainRequest",
    "Explanation",
    "Failure",
    "InvalidInput",
    "MaskedText",
    "Method",
    "MethodCost",
    "MethodFailed",
    "Model",
    "ModelFailed",
    "ModelInfo",
    "ModelNotFound",
    "Overloaded",
    "Prediction",
    "Probe",
    "Rationale",
    "StorageError",
    "TooLarge",
    "Unauthenticated",
    "Unavailable",
    "UnsupportedModel",
    "Word",
    "Workload",
    "__version__",
    "load",
    "rbo_ext",
    "register_method",
    "workflows",
    "wrap",
]

_HOMES = {
    "Attribution": "methods.masked",
    "MaskedText": "methods.masked",
    "Method": "methods.method",
    "MethodCost": "methods.method",
    "Model": "model",
    "Workload": "methods.method",
    "load": "loading",
    "register_method": "methods.registry",
    "wrap": "wrapping",
}


def __getattr__(name: str) -> Any:
    if name == "workflows":
        return import_module("whyword.workflows")
    if name in _HOMES:
        return getattr(import_module(f"whyword.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'whyword' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
