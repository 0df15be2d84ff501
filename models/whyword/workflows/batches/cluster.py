"""Explaining on the nodes of a Ray cluster, with Ray Data."""

import logging
import os
import pickle
import socket
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any, Self

import whyword
from whyword.bundles.hub import local_path
from whyword.defaults import DEFAULT_MODEL
from whyword.errors import DeviceUnavailable, Error, InvalidInput, Unavailable
from whyword.methods.registry import all_methods
from whyword.schema import ExplainRequest, Explanation, Failure, ModelInfo

log = logging.getLogger("whyword")

_MOST_THREADS = 4
_CONNECT_SECONDS = 10
_MOST_PORT = 65535

_WEIGHT_A_BLOCK = 64
"""A block holds this many rows of a method that needs one pass through the model."""
_WEIGHT_OF_A_SLOW_ROW = 8
"""Of any other method."""
_CHARACTERS_A_ROW = 4000
"""A longer text counts as several rows."""

# A dataset's input is held whole, so these bound the memory. Each dataset's actors load the model again.
_BLOCKS_A_DATASET = 2048
_BYTES_A_DATASET = 256_000_000

_ATTEMPTS_A_ROW = 2
"""Once an actor has died under a block, its rows run one by one. Each fails after so many more have died under it."""


@dataclass(frozen=True)
class ActorPool:
    """How many actors run, and what each one gets."""

    actors: int
    cpus: int
    gpus: int


def plan(nodes: Sequence[Mapping[str, float]], device: str, actors: int | None = None) -> ActorPool:
    """An actor for each GPU of the nodes' resources, or else as many as their CPUs hold, up to `actors`."""
    if actors is not None and actors < 1:
        raise InvalidInput(f"must be 1 or more, not {actors}", field="actors")
    gpus = sum(int(node.get("GPU", 0)) for node in nodes) if device != "cpu" else 0
    if gpus:
        return ActorPool(min(gpus, actors or gpus), cpus=0, gpus=1)
    if device == "cuda":
        raise DeviceUnavailable("the Ray cluster has no GPU; use the device cpu or auto")
    cpus_by_node = [int(node["CPU"]) for node in nodes if node.get("CPU", 0) >= 1]
    if not cpus_by_node:
        raise Unavailable("the Ray cluster has no node with a CPU to offer; add one")
    cpus = min(_MOST_THREADS, *cpus_by_node)
    room = sum(node_cpus // cpus for node_cpus in cpus_by_node)
    return ActorPool(min(room, actors or room), cpus=cpus, gpus=0)


class Cluster:
    """A running Ray cluster at `host:port` or `auto`, on whose every node whyword is installed and finds `model`."""

    def __init__(
        self, address: str, model: str = DEFAULT_MODEL, *, device: str = "auto", actors: int | None = None
    ) -> None:
        _require_reachable(address)
        if find_spec("ray") is None:
            raise InvalidInput(
                'this needs the ray extra: in the checkout, run pip install ".[ray]"', code="missing_extra"
            )
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        import ray

        self._was_joined = ray.is_initialized()
        try:
            if not self._was_joined:
                ray.init(address=address, log_to_driver=False, logging_level=logging.ERROR)
        except Exception as error:  # Ray's errors share no base class.
            raise Unavailable(f"cannot join the Ray cluster at {address}: {error}") from error
        try:
            self._pool = plan([node["Resources"] for node in ray.nodes() if node["Alive"]], device, actors)
        except Error:
            self.close()
            raise
        folder = local_path(model)
        # A worker has another working directory.
        self._model = str(folder.absolute()) if folder.is_dir() else model
        log.info("Running on %d Ray actors, on %s", self._pool.actors, "GPUs" if self._pool.gpus else "CPUs")

    def info(self) -> ModelInfo:
        """The model as a worker finds it."""
        import ray

        task = ray.remote(num_cpus=self._pool.cpus, num_gpus=self._pool.gpus, max_calls=1)(_describe)
        try:
            reply: ModelInfo | Error = ray.get(task.remote(self._model, self._pool))
        except ray.exceptions.RayError as error:
            raise _failed(error) from error
        if isinstance(reply, Error):
            raise reply
        return reply

    def explain_many(self, items: Iterable[ExplainRequest]) -> Iterator[Explanation | Failure]:
        """Lazily and in order. Ray starts a killed actor again, and runs its blocks anew.

        A row that keeps killing its actor yields a `Failure`.
        """
        import ray.data
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        context = ray.data.DataContext.get_current()
        context.execution_options.preserve_order = True
        context.enable_progress_bars = context.print_on_execution_start = False
        logging.getLogger("ray.data").setLevel(logging.CRITICAL)  # Its failures arrive as exceptions.

        # On this node, it outlives the loss of any other.
        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
        as_actor = ray.remote(num_cpus=0, max_restarts=-1, max_task_retries=-1, scheduling_strategy=here)
        attempts = as_actor(_Attempts).remote()
        remaining = enumerate(_blocks(items))
        while blocks := _next_dataset(remaining):
            dataset = ray.data.from_items(blocks, override_num_blocks=len(blocks)).map(
                _Worker,
                fn_constructor_args=(self._model, self._pool, attempts),
                compute=ray.data.ActorPoolStrategy(size=min(self._pool.actors, len(blocks))),
                num_cpus=self._pool.cpus,
                num_gpus=self._pool.gpus,
            )
            try:
                for batch in dataset.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0):
                    for row in batch.to_pylist():
                        results = pickle.loads(row["block"])
                        if isinstance(results, Error):
                            raise results
                        yield from results
            except (ray.exceptions.RayError, ConnectionError) as error:
                raise _failed(error) from error

    def close(self) -> None:
        """Leave the cluster, unless the caller's own program had joined it."""
        import ray

        if not self._was_joined:
            ray.shutdown()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class _Attempts:
    """Counts the attempts at a block or a row that began and never ended.

    Ray's own count of retries would not do: it includes the blocks that only waited at an actor that died, and when
    it runs out, the whole job fails.
    """

    def __init__(self) -> None:
        self._unfinished = Counter[str]()

    def begin(self, name: str) -> int:
        """This attempt's number, from 1."""
        self._unfinished[name] += 1
        return self._unfinished[name]

    def end(self, name: str) -> None:
        del self._unfinished[name]


class _Worker:
    """Holds one model. Our errors travel as values: raised, they would reach the user inside Ray's tracebacks."""

    def __init__(self, model: str, pool: ActorPool, attempts: Any) -> None:
        self._model = _load(model, pool)
        self._attempts = attempts

    def __call__(self, row: dict[str, Any]) -> dict[str, bytes]:
        try:
            return {"block": pickle.dumps(self._explain_block(row["name"], pickle.loads(row["block"])))}
        except Error as error:
            return {"block": pickle.dumps(error)}

    def _explain_block(self, name: str, requests: list[ExplainRequest]) -> list[Explanation | Failure]:
        results = self._attempt(name, requests, most=1)
        if results:
            return results
        killed = Error("its Ray actor died each time that it ran, perhaps for lack of memory", code="actor_died")
        for place, request in enumerate(requests):
            alone = self._attempt(f"{name}, row {place}", [request], most=_ATTEMPTS_A_ROW)
            results += alone or [Failure.of(killed)]
        return results

    def _attempt(self, name: str, requests: list[ExplainRequest], *, most: int) -> list[Explanation | Failure]:
        """No results, if `most` actors have died under this name."""
        import ray

        if isinstance(self._model, Error):
            raise self._model
        if ray.get(self._attempts.begin.remote(name)) > most:
            return []
        results = list(self._model.explain_many(requests))
        ray.get(self._attempts.end.remote(name))
        return results


def _load(model: str, pool: ActorPool) -> "whyword.Model | Error":
    os.environ.setdefault("WHYWORD_THREADS", str(pool.cpus or 1))
    try:
        return whyword.load(model, device="cuda" if pool.gpus else "cpu")
    except Error as error:
        return type(error)(f"on the Ray node {socket.gethostname()}: {error.message}", code=error.code)


def _describe(model: str, pool: ActorPool) -> ModelInfo | Error:
    loaded = _load(model, pool)
    return loaded if isinstance(loaded, Error) else loaded.info()


def _blocks(requests: Iterable[ExplainRequest]) -> Iterator[list[ExplainRequest]]:
    one_pass_methods = {name for name, method in all_methods().items() if method.gradients == "relevance"}
    block: list[ExplainRequest] = []
    weight = 0
    for request in requests:
        block.append(request)
        characters = len(request.text) + len(request.text_pair or "")
        rows = 1 + characters // _CHARACTERS_A_ROW
        weight += rows if request.method in one_pass_methods else rows * _WEIGHT_OF_A_SLOW_ROW
        if weight >= _WEIGHT_A_BLOCK:
            yield block
            block = []
            weight = 0
    if block:
        yield block


def _next_dataset(blocks: Iterator[tuple[int, list[ExplainRequest]]]) -> list[dict[str, Any]]:
    dataset = []
    size = 0
    for number, block in blocks:
        pickled = pickle.dumps(block)
        dataset.append({"name": f"block {number}", "block": pickled})
        size += len(pickled)
        if len(dataset) == _BLOCKS_A_DATASET or size >= _BYTES_A_DATASET:
            break
    return dataset


def _require_reachable(address: str) -> None:
    """Ray would try a dead address for minutes, and would start a cluster of its own for `local`."""
    if address == "auto":
        return
    host, _, port = address.rpartition(":")
    if not host or "/" in host or not port.isdecimal() or int(port) > _MOST_PORT:
        raise InvalidInput(f"a Ray address is auto, or the head node's as in 10.0.0.5:6379, not {address!r}")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=_CONNECT_SECONDS).close()
    except (OSError, UnicodeError) as error:
        raise Unavailable(f"no Ray cluster answers at {address}: {error}") from error


def _failed(error: Exception) -> Unavailable:
    lines = str(error).strip().splitlines()
    cause = lines[-1] if lines else type(error).__name__
    return Unavailable(f"the Ray cluster failed: {cause}; run the batch again to resume")
