"""What a bundle's manifest says of its model, in the terms of any backend."""

from whyword.backends.backend import ModelDescription
from whyword.backends.onnx.devices import Device
from whyword.bundles.bundle import Manifest


def describe(manifest: Manifest, device: Device) -> ModelDescription:
    """Of the bundle as it runs on `device`."""
    return ModelDescription(
        name=manifest.name,
        head=manifest.head,
        labels=manifest.labels,
        multi_label=manifest.multi_label,
        has_values=manifest.has_values,
        fingerprint=manifest.fingerprint,
        device=device.name,
    )
