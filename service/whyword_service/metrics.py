"""What Prometheus can read. Every label's values come from a fixed set, never from a request."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from whyword.schema import Explanation

_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 20, 30, 60, 120)
_FRACTIONS = tuple(tenth / 10 for tenth in range(11))
_REQUEST_COUNTS = (1, 2, 4, 8, 16, 32, 64)


class Metrics:
    """One service's metrics, in a registry of their own. docs/service.md lists them."""

    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"whyword_{name}", meaning, labels, registry=self.registry)

        def histogram(name: str, meaning: str, buckets: tuple[float, ...], *labels: str) -> Histogram:
            return Histogram(f"whyword_{name}", meaning, labels, buckets=buckets, registry=self.registry)

        self.requests = counter(
            "requests", "Requests, by their HTTP status or its equal", "protocol", "route", "status"
        )
        self.latency = histogram(
            "request_seconds", "Time to a successful reply", _SECONDS, "protocol", "route", "method"
        )
        self.refusals = counter("refusals", "Requests and batch items that ended in an error", "code")
        self.cache = counter("cache_lookups", "Lookups in the reply cache", "result")
        self.queue_requests = Gauge("whyword_queue_requests", "Admitted, unfinished requests", registry=self.registry)
        self.queue_seconds = Gauge("whyword_queue_seconds", "Their estimated remaining work", registry=self.registry)
        self.wait = histogram("queue_wait_seconds", "From admission to the first model call", _SECONDS, "priority")
        self.rows = counter("rows", "Rows that a model ran", "model")
        self.tokens = counter("tokens", "Tokens that a model ran", "model")
        self.fill = histogram("batch_fill", "A model call's tokens over its budget", _FRACTIONS, "model")
        self.sharing = histogram("batch_requests", "Requests in a model call", _REQUEST_COUNTS, "model")
        self.rbo_ext = histogram("rbo_ext", "Agreement with ranked words", _FRACTIONS, "model", "method")
        self.roc_auc = histogram("roc_auc", "Agreement with marked words", _FRACTIONS, "model", "method")

    def record_agreement(self, explanation: Explanation) -> None:
        """Count whichever figures of agreement it has."""
        agreement = explanation.agreement
        if agreement is None:
            return
        labels = (explanation.provenance.model, explanation.method)
        if agreement.rbo_ext is not None:
            self.rbo_ext.labels(*labels).observe(agreement.rbo_ext)
        if agreement.roc_auc is not None:
            self.roc_auc.labels(*labels).observe(agreement.roc_auc)
