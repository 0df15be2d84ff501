"""Where calibrators are kept. They are the user's data, so none lies in a cache alone."""

import logging
from pathlib import Path

import platformdirs

from whyword import fingerprints
from whyword.bundles.bundle import CALIBRATOR, is_bundle
from whyword.bundles.cache import cache_folder, folder_in
from whyword.bundles.store import BundleLocation
from whyword.errors import Error
from whyword.evaluation.calibrator import Calibrator

log = logging.getLogger("whyword")


def data_folder() -> Path:
    """Where the user's own files go when they have no other place. `WHYWORD_DATA` moves it."""
    return folder_in("WHYWORD_DATA", default=platformdirs.user_data_dir("whyword"))


def home(location: BundleLocation | None, fingerprint: str) -> Path:
    """The file for a model's calibrator: in the user's own folder of the model, or else in the data folder."""
    if location and location.is_users:
        return location.source / CALIBRATOR
    return _in_data_folder(fingerprint)


def find(location: BundleLocation | None, fingerprint: str) -> Calibrator | None:
    """The calibrator that was fitted to this model, if any. The user's own goes before one that is shipped."""
    stranded = _rescue_from_cache()
    in_data_folder = [_in_data_folder(fingerprint), _in_data_folder(fingerprint[: fingerprints.SHORT_DIGITS])]
    shipped = [location.source / CALIBRATOR] if location else []
    candidates = dict.fromkeys([home(location, fingerprint), *in_data_folder, *stranded, *shipped])
    for file in filter(Path.is_file, candidates):
        calibrator = Calibrator.read(file)
        if fingerprints.matches(calibrator.fingerprint, fingerprint):
            return calibrator
        if file not in stranded:
            log.warning("%s was fitted to other weights, and is not used; run `whyword calibrate` again", file)
    return None


def is_of_another_model(file: Path, location: BundleLocation | None, fingerprint: str) -> bool:
    """Whether `file` lies in the folder of another model than this, and was fitted to other weights."""
    if not file.is_file():
        return False
    if location and file.parent.samefile(location.source):
        return False
    is_in_a_model = is_bundle(file.parent) or any(file.parent.glob("*.safetensors"))
    return is_in_a_model and not fingerprints.matches(Calibrator.read(file).fingerprint, fingerprint)


def _in_data_folder(fingerprint: str) -> Path:
    return data_folder() / "calibrators" / f"{fingerprint}.json"


def _rescue_from_cache() -> list[Path]:
    """Copy calibrators of format 1 out of the cached bundles that they were written to. Return those that stay there.

    The originals are kept, since in a container the cache may be the only folder that lasts.
    """
    stranded = []
    in_cache = cache_folder().glob(f"bundles/*/{CALIBRATOR}")
    newest_first = sorted(in_cache, key=lambda file: -file.stat().st_mtime)
    for file in newest_first:
        try:
            calibrator = Calibrator.read(file)
        except Error as error:
            log.warning("%s", error.message)
            continue
        target = _in_data_folder(calibrator.fingerprint)
        if target.exists():
            continue
        try:
            calibrator.write(target)
            log.info("Your calibrator %s is now kept in %s", file, target)
        except Error as error:
            log.warning("Your calibrator %s lies in the cache alone: %s; set WHYWORD_DATA", file, error.message)
            stranded.append(file)
    return stranded
