"""A bundle's sessions. Each is opened when it is first needed, since it holds a repacked copy of the layers' weights.

The modules that derive graphs are imported late too, since the onnx package is slow to import.
"""

import threading
from pathlib import Path
from typing import TYPE_CHECKING

from whyword.backends.graphs import Arithmetic, GraphName
from whyword.backends.onnx.devices import CPU, Device, inspect_graph, open_float16_session, open_session
from whyword.backends.onnx.int8 import Int8Model
from whyword.backends.onnx.runtime import Session, input_names
from whyword.bundles import bundle
from whyword.errors import UnsupportedModel

if TYPE_CHECKING:
    from whyword.bundles.graphs.stored_model import StoredModel

_LRP_OUTPUTS = 3


class Sessions:
    """The sessions of one bundle on one device. Any number of threads may ask for one."""

    def __init__(self, folder: Path, manifest: bundle.Manifest, device: Device, int8: Int8Model | None) -> None:
        """It raises `UnsupportedModel` if the forward graph does not fit the manifest."""
        self._folder = folder
        self._manifest = manifest
        self._device = device
        self._int8 = int8
        self._open_sessions: dict[tuple[GraphName, Arithmetic], Session] = {}
        self._opening = threading.Lock()
        if manifest.head is None:  # Such a bundle has no graph.
            return
        if manifest.layout == "padded":
            self._require_fitting(self.get("forward", "float32"))
        else:
            self._require_fitting(inspect_graph(folder / bundle.GRAPH))

    def get(self, graph: GraphName, arithmetic: Arithmetic) -> Session:
        """The session of a graph, which is opened the first time."""
        session = self._open_sessions.get((graph, arithmetic))
        if session is not None:
            return session
        with self._opening:
            if (graph, arithmetic) not in self._open_sessions:
                self._open_sessions[graph, arithmetic] = self._open(graph, arithmetic)
            return self._open_sessions[graph, arithmetic]

    def opened(self) -> set[Session]:
        """Each open session once."""
        snapshot = self._open_sessions.copy()  # Another thread may open one meanwhile.
        return set(snapshot.values())

    def _open(self, graph: GraphName, arithmetic: Arithmetic) -> Session:
        if self._int8 and arithmetic == "int8":
            return self._int8.open(graph)
        if graph == "lrp":
            return self._open_lrp()
        if graph == "ig":
            return self._open_ig()
        if arithmetic == "float16":
            return self._open_float16()
        return open_session(self._folder / bundle.GRAPH, self._device)

    def _open_float16(self) -> Session:
        from whyword.bundles.graphs.half import derive_half

        return open_float16_session(derive_half(self._stored_model()), self._device, weights_folder=self._folder)

    def _open_lrp(self) -> Session:
        session = open_session(self._folder / bundle.LRP_GRAPH, self._device)
        self._require_lrp(session)
        return session

    def _open_ig(self) -> Session:
        """On the CPU its session serves `lrp` too from now on, in the memory that `lrp`'s own had."""
        from whyword.bundles.graphs.ig import derive_ig
        from whyword.bundles.graphs.joint import join_backward

        ig_graph = derive_ig(self._stored_model())
        if self._device.provider != CPU.provider:
            return open_session(ig_graph, self._device, weights_folder=self._folder)
        lrp_file = self._folder / bundle.LRP_GRAPH
        self._require_lrp(inspect_graph(lrp_file))
        self._open_sessions.pop(("lrp", "float32"), None)
        joint = open_session(join_backward(lrp_file, ig_graph), self._device, weights_folder=self._folder)
        self._open_sessions["lrp", "float32"] = joint
        return joint

    def _stored_model(self) -> "StoredModel":
        from whyword.bundles.stored_network import read_stored_model

        return read_stored_model(self._folder, self._manifest)

    def _require_fitting(self, forward: Session) -> None:
        """A graph's kind shows in the names of its inputs."""
        manifest = self._manifest
        inputs = input_names(forward)
        is_backward = "labels" in inputs
        is_packed = "token_ids" in inputs
        is_of_a_masked_model = "wanted" in inputs
        if is_backward:
            raise self._misfit(f"{bundle.GRAPH} is another graph")
        if is_packed == (manifest.layout == "padded"):
            raise self._misfit(f"its graph does not have the layout {manifest.layout}")
        if is_of_a_masked_model != (manifest.head == "mask"):
            raise self._misfit(f"its graph does not have the head {manifest.head}")

        output_count = forward.get_outputs()[0].shape[-1]  # It is a name, if the graph leaves it open.
        label_count = len(manifest.labels)
        if isinstance(output_count, int) and output_count != (label_count or 1):
            raise self._misfit(f"its graph has {output_count} outputs, and there are {label_count} labels")

    def _require_lrp(self, session: Session) -> None:
        if len(session.get_outputs()) != _LRP_OUTPUTS:
            raise self._misfit(f"{bundle.LRP_GRAPH} is another graph")

    def _misfit(self, cause: str) -> UnsupportedModel:
        return UnsupportedModel(
            f"the bundle {self._folder} does not fit its {bundle.MANIFEST}: {cause}; copy or export it again"
        )
