"""A bundle's sessions. Each is opened when it is first needed, since it holds a repacked copy of the layers' weights.

The modules that derive graphs are imported late too, since the onnx package is slow to import.
"""

import threading
from pathlib import Path
from typing import TYPE_CHECKING, Any

from whyword.backends.graphs import Arithmetic, GraphName
from whyword.backends.onnx.devices import CPU, Device, inspect_graph, open_half_session, open_session
from whyword.backends.onnx.int8 import Int8Model
from whyword.bundles import bundle
from whyword.errors import UnsupportedModel

if TYPE_CHECKING:
    from whyword.bundles.graphs.stored_model import StoredModel

_LRP_OUTPUTS = 3


class Sessions:
    """Any number of threads may ask for one."""

    def __init__(self, folder: Path, manifest: bundle.Manifest, device: Device, int8: Int8Model | None) -> None:
        self._folder, self._manifest, self._device, self._int8 = folder, manifest, device, int8
        self._open_sessions: dict[tuple[GraphName, Arithmetic], Any] = {}
        self._opening = threading.Lock()
        if manifest.head is None:  # Such a bundle has no graph.
            return
        if manifest.layout == "padded":
            self._require_fitting(self.get("forward", "float32"))
        else:
            self._require_fitting(inspect_graph(folder / bundle.GRAPH))

    def get(self, graph: GraphName, arithmetic: Arithmetic) -> Any:
        if session := self._open_sessions.get((graph, arithmetic)):
            return session
        with self._opening:
            if (graph, arithmetic) not in self._open_sessions:
                self._open_sessions[graph, arithmetic] = self._open(graph, arithmetic)
            return self._open_sessions[graph, arithmetic]

    def opened(self) -> dict[Any, Arithmetic]:
        """Each open session once, with its arithmetic."""
        return {session: arithmetic for (_, arithmetic), session in list(self._open_sessions.items())}

    def _open(self, graph: GraphName, arithmetic: Arithmetic) -> Any:
        if self._int8 and arithmetic == "int8":
            return self._int8.open(graph)
        if graph == "lrp":
            return self._require_lrp(open_session(self._folder / bundle.LRP_GRAPH, self._device))
        if graph == "ig":
            return self._open_ig()
        if arithmetic == "float16":
            return self._open_half()
        return open_session(self._folder / bundle.GRAPH, self._device)

    def _open_half(self) -> Any:
        from whyword.bundles.graphs.half import derive_half

        return open_half_session(derive_half(self._stored_model()), self._device, weights_folder=self._folder)

    def _open_ig(self) -> Any:
        """On the CPU its session serves `lrp` too from now on, in the memory that `lrp`'s own had."""
        from whyword.bundles.graphs.joint import join_backward
        from whyword.bundles.graphs.stored_model import derive_ig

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
        from whyword.bundles.graphs.stored_model import StoredModel

        return StoredModel.read(self._folder, self._manifest)

    def _require_fitting(self, forward: Any) -> None:
        manifest = self._manifest
        inputs = {each.name for each in forward.get_inputs()}
        if "labels" in inputs:
            raise self._misfit(f"{bundle.GRAPH} is another graph")
        if ("firsts" in inputs) == (manifest.layout == "padded"):
            raise self._misfit(f"its graph does not have the layout {manifest.layout}")
        if ("wanted" in inputs) != (manifest.head == "mask"):
            raise self._misfit(f"its graph does not have the head {manifest.head}")
        outputs, labels = forward.get_outputs()[0].shape[-1], len(manifest.labels)
        if isinstance(outputs, int) and outputs != (labels or 1):
            raise self._misfit(f"its graph has {outputs} outputs, and there are {labels} labels")

    def _require_lrp(self, session: Any) -> Any:
        if len(session.get_outputs()) != _LRP_OUTPUTS:
            raise self._misfit(f"{bundle.LRP_GRAPH} is another graph")
        return session

    def _misfit(self, cause: str) -> UnsupportedModel:
        return UnsupportedModel(
            f"the bundle {self._folder} does not fit its {bundle.MANIFEST}: {cause}; copy or export it again"
        )
