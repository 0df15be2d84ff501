"""A bundle's int8 graphs: each is made once, tried against float32, and cached with the outcome."""

import functools
import hashlib
import logging
import platform
import shutil
import threading
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from whyword.backends.graphs import GraphName
from whyword.backends.onnx.devices import CPU, open_session
from whyword.backends.onnx.saturation import pairs_saturate
from whyword.backends.onnx.tokens import BundleTokenizer
from whyword.bundles import bundle, cache, integrity
from whyword.errors import StorageError, UnsupportedModel

log = logging.getLogger("whyword")

RECIPE = 1
"""Raise it when a bundle would get another int8 graph or outcome, so that cached ones are made again."""

GRAPH_FILE = "model.int8.onnx"
TRIAL_FILE = "trial.json"


class Trial(BaseModel):
    """How an int8 graph did against float32 on this kind of CPU."""

    obstacle: str | None = None
    """Why the graph is not used. It is then not kept either."""
    error: float = 0
    """The root mean square: of the log-odds for the forward graph, and as a share of the scores for ig."""
    speedup: float = 1
    checksums: dict[str, str] = {}


class Int8Model:
    """Of a packed bundle on the CPU. Any number of threads may use it, and processes may share its cache."""

    def __init__(
        self, folder: Path, manifest: bundle.Manifest, tokens: BundleTokenizer, own_cache: Path | None
    ) -> None:
        self._folder, self._manifest, self._tokens = folder, manifest, tokens
        self._cache = own_cache or cache.cache_folder() / "int8"
        self._trials: dict[GraphName, Trial] = {"lrp": Trial(obstacle="lrp gains too little from int8")}
        self._making = threading.Lock()

    def serves(self, graph: GraphName) -> bool:
        return self.obstacle(graph) is None

    def obstacle(self, graph: GraphName) -> str | None:
        return self.trial(graph).obstacle

    def trial(self, graph: GraphName) -> Trial:
        """The first time for a model, this takes some seconds."""
        if graph not in self._trials:
            with self._making:
                if graph not in self._trials:
                    self._trials[graph] = self._cached_trial(graph)
        return self._trials[graph]

    def open(self, graph: GraphName) -> Any:
        """The session of a graph that it `serves`."""
        self._cached_trial(graph)  # The cache may have been emptied since the trial was read.
        return open_session(self._place(graph) / GRAPH_FILE, CPU, weights_folder=self._folder)

    def _cached_trial(self, graph: GraphName) -> Trial:
        try:
            try:
                return self._read_or_make(graph)
            except (UnsupportedModel, ValidationError, FileNotFoundError):
                log.warning("The cached int8 model of %s is damaged, and is made again", self._manifest.name)
                shutil.rmtree(self._place(graph), ignore_errors=True)
                return self._read_or_make(graph)
        except StorageError as error:
            log.warning("fast runs in float32, since it %s", error.message)
            return Trial(obstacle="the int8 model cannot be written to the cache")

    def _read_or_make(self, graph: GraphName) -> Trial:
        place = cache.cached(self._place(graph), functools.partial(self._make, graph))
        trial = Trial.model_validate_json((place / TRIAL_FILE).read_bytes())
        integrity.verify(place, trial.checksums)
        return trial

    def _make(self, graph: GraphName, place: Path) -> None:
        from whyword.backends.onnx.int8_trial import make_and_try  # The onnx package is slow to import.

        trial = make_and_try(self._folder, self._manifest, self._tokens, graph, place / GRAPH_FILE)
        if trial.obstacle:
            (place / GRAPH_FILE).unlink(missing_ok=True)
        else:
            trial.checksums = {GRAPH_FILE: integrity.checksum(place / GRAPH_FILE)}
        (place / TRIAL_FILE).write_text(trial.model_dump_json(indent=2) + "\n", encoding="utf-8")

    def _place(self, graph: GraphName) -> Path:
        """It differs with all that could change the graph or its outcome."""
        # A bundle of format 1 has no checksums.
        weights = self._manifest.checksums or integrity.stamp(self._folder / bundle.WEIGHTS)
        facts = [RECIPE, self._manifest.fingerprint, weights, platform.machine(), pairs_saturate()]
        return self._cache / f"{graph}-{hashlib.sha256(repr(facts).encode()).hexdigest()[:32]}"
