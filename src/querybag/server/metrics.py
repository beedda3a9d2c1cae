"""Prometheus metrics, summed over the workers. No label holds a user's text."""

import os

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from querybag.schema.reports import Status
from querybag.schema.results import Results

_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)


class Metrics:
    def __init__(self) -> None:
        own = self._registry = CollectorRegistry()
        self._requests = Counter("querybag_requests", "Requests.", ["route", "status"], registry=own)
        self._seconds = Histogram(
            "querybag_request_seconds", "Time to answer.", ["route"], registry=own, buckets=_BUCKETS
        )
        self._searches = Counter("querybag_searches", "Searches.", ["mode", "model", "found"], registry=own)

    def count_request(self, route: str, status: int, seconds: float) -> None:
        self._requests.labels(route, status).inc()
        self._seconds.labels(route).observe(seconds)

    def count_search(self, mode: str, results: Results) -> None:
        self._searches.labels(mode, results.model, "matches" if results.total else "nothing").inc()

    def exposed(self, status: Status) -> bytes:
        registry = CollectorRegistry()
        if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
            MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
        else:
            registry.register(self._registry)
        registry.register(_Gauges(status))
        return generate_latest(registry)


class _Gauges(Collector):
    def __init__(self, status: Status) -> None:
        self._status = status

    def collect(self) -> list[GaugeMetricFamily]:
        return [
            GaugeMetricFamily("querybag_documents", "Documents in the catalog.", self._status.documents),
            GaugeMetricFamily("querybag_model_version", "The live model.", self._status.model),
        ]
