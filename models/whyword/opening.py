"""From a bundle to a model on a device."""

from whyword.backends.onnx.backend import OnnxBackend
from whyword.backends.onnx.devices import Device
from whyword.bundles import thresholds
from whyword.bundles.bundle import Manifest
from whyword.bundles.store import BundleLocation
from whyword.model import Model


def open_bundle(location: BundleLocation, device: Device) -> Model:
    """The model has the location's name, which may be another than the bundle was built under."""
    manifest = Manifest.read(location.bundle).model_copy(update={"name": location.name})
    kept_thresholds = thresholds.read(location.source, manifest.labels, multi_label=manifest.multi_label)
    backend = OnnxBackend(location.bundle, manifest, device, int8_cache=location.int8_cache)
    return Model(backend, location, thresholds=kept_thresholds)
