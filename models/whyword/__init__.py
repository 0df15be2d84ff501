"""Why did a multilingual text model decide as it did, and would a person give the same reasons?

Importing this package needs pydantic alone. The engine is imported by `load`.
"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from whyword.errors import (
    DeadlineExceeded,
    DeviceUnavailable,
    Error,
    InvalidInput,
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
    from whyword.model import Model

DEFAULT_MODEL = "xlmr-sentiment"

__all__ = [
    "DEFAULT_MODEL",
    "Agreement",
    "Choice",
    "DeadlineExceeded",
    "DeviceUnavailable",
    "Error",
    "ExplainRequest",
    "Explanation",
    "Failure",
    "InvalidInput",
    "Model",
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
    "__version__",
    "load",
    "rbo_ext",
]


def load(model: str | Path = DEFAULT_MODEL, *, device: str = "auto") -> "Model":
    """Load an embedded model, a bundle, a Hugging Face folder or a hub id, on `auto`, `cpu` or `cuda`.

    The first load of anything but a bundle builds one in the cache, downloading what that needs. A model that
    only torch can read is exported then, if the train extra is installed.
    """
    from whyword.model import Model

    return Model.load(model, device=device)


def __getattr__(name: str) -> Any:
    if name == "Model":
        from whyword.model import Model

        return Model
    raise AttributeError(f"module 'whyword' has no attribute {name!r}")
