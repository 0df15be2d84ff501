"""A bundle's int8 graphs: each is made once, tried against float32, and cached with the outcome."""

import functools
import hashlib
import logging
import platform
import threading
from pathlib import Path

from whyword.backends.graphs import GraphName
from whyword.backends.onnx.devices import CPU, open_session
from whyword.backends.onnx.int8_outcome import TrialOutcome
from whyword.backends.onnx.runtime import Session
from whyword.backends.onnx.saturation import pairs_saturate
from whyword.backends.onnx.tokens import BundleTokenizer
from whyword.bundles import bundle, cache, integrity
from whyword.errors import StorageError

log = logging.getLogger("whyword")

RECIPE = 2
"""Raise it when a bundle would get another int8 graph or outcome, so that cached ones are made again."""

GRAPH_FILE = "model.int8.onnx"
TRIAL_FILE = "trial.json"


class Int8Model:
    """The int8 graphs of a packed bundle on the CPU. Threads may share it, and processes may share its cache."""

    def __init__(
        self, bundle_folder: Path, manifest: bundle.Manifest, tokens: BundleTokenizer, cache_folder: Path | None
    ) -> None:
        """Without a `cache_folder`, the graphs are kept in the user's cache."""
        self._bundle_folder = bundle_folder
        self._manifest = manifest
        self._tokens = tokens
        self._cache_folder = cache_folder or cache.cache_folder() / "int8"
        self._outcomes: dict[GraphName, TrialOutcome] = {"lrp": TrialOutcome(obstacle="lrp gains too little from int8")}
        self._making = threading.Lock()

    def serves(self, graph: GraphName) -> bool:
        """Whether the int8 form of the graph passed its trial."""
        return self.outcome(graph).obstacle is None

    def outcome(self, graph: GraphName) -> TrialOutcome:
        """How the graph did in its trial. If the cache does not say, it is made and tried, which takes seconds."""
        if graph not in self._outcomes:
            with self._making:
                if graph not in self._outcomes:
                    self._outcomes[graph] = self._cached_outcome(graph)
        return self._outcomes[graph]

    def open(self, graph: GraphName) -> Session:
        """The session of a graph that it `serves`."""
        graph_file = self._folder_of(graph) / GRAPH_FILE
        if not graph_file.is_file():  # The cache has been emptied since the outcome was read.
            self._cached_outcome(graph)
        return open_session(graph_file, CPU, weights_folder=self._bundle_folder)

    def _cached_outcome(self, graph: GraphName) -> TrialOutcome:
        make = functools.partial(self._make, graph)
        try:
            folder = cache.cached(self._folder_of(graph), make, check=_verify)
        except StorageError as error:
            log.warning("fast runs in float32, since it %s", error.message)
            return TrialOutcome(obstacle="the int8 model cannot be written to the cache")
        return _read_outcome(folder)

    def _make(self, graph: GraphName, folder: Path) -> None:
        from whyword.backends.onnx.int8_trial import make_and_try  # The onnx package is slow to import.

        graph_file = folder / GRAPH_FILE
        outcome = make_and_try(self._bundle_folder, self._manifest, self._tokens, graph, graph_file)
        if outcome.obstacle:
            graph_file.unlink(missing_ok=True)
        else:
            outcome.checksums = {GRAPH_FILE: integrity.checksum(graph_file)}
        (folder / TRIAL_FILE).write_text(outcome.model_dump_json(indent=2) + "\n", encoding="utf-8")

    def _folder_of(self, graph: GraphName) -> Path:
        """Its name differs with all that could change the graph or its outcome."""
        # A bundle of format 1 has no checksums.
        weights = self._manifest.checksums or integrity.stamp(self._bundle_folder / bundle.WEIGHTS)
        facts = [RECIPE, self._manifest.fingerprint, weights, platform.machine(), pairs_saturate()]
        digest = hashlib.sha256(repr(facts).encode()).hexdigest()
        return self._cache_folder / f"{graph}-{digest[:32]}"


def _read_outcome(folder: Path) -> TrialOutcome:
    return TrialOutcome.model_validate_json((folder / TRIAL_FILE).read_bytes())


def _verify(folder: Path) -> None:
    integrity.verify(folder, _read_outcome(folder).checksums)
