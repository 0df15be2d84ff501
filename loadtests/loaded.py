"""What a benchmark needs of a model that was loaded from a bundle, and that a wrapped model lacks."""

import whyword
from whyword.backends.onnx.backend import OnnxBackend
from whyword.bundles.store import BundleLocation


def backend_of(model: whyword.Model) -> OnnxBackend:
    """Its backend, whose rows are tokens."""
    backend = model.head().backend
    if not isinstance(backend, OnnxBackend):
        raise _needs_a_bundle(model)
    return backend


def location_of(model: whyword.Model) -> BundleLocation:
    """Where its bundle is, and the checkpoint that it was built from."""
    if model.location is None:
        raise _needs_a_bundle(model)
    return model.location


def _needs_a_bundle(model: whyword.Model) -> SystemExit:
    return SystemExit(f"this benchmark needs a model that runs on ONNX Runtime, and {model.name} is Python code")
