"""Counts what the service does, and writes that in Prometheus's text format."""

import os
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import accumulate

from ortcy._system.locks import new_lock

Findings = dict[tuple[str, str | int], int]  # by the metric's name and the column
Sample = tuple[str, str, dict[str, object], float]  # the family, a suffix, labels and the value

CONTENT_TYPE = b"text/plain; version=0.0.4; charset=utf-8"
_BUCKETS = (0.00005, 0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.05, 0.25, 1.0, 5.0)
_FAMILIES = {
    "requests_total": ("counter", "Requests to score rows, by their HTTP status."),
    "request_seconds": ("histogram", "The time from a request's headers to its response."),
    "rows_total": ("counter", "Rows that were scored."),
    "missing_values_total": ("counter", "Missing values in the rows that were scored."),
    "unseen_categories_total": ("counter", "Categories that the training did not have."),
    "reloads_total": ("counter", "Attempts to load a replaced file."),
}
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n"})


class ModelMetrics:
    """The counts of one model in one process. No label ever comes from a request."""

    def __init__(self) -> None:
        self.reloads = {"loaded": 0, "failed": 0}
        self._statuses = Counter({200: 0})
        self._latencies, self._seconds = [0] * (len(_BUCKETS) + 1), 0.0
        self._rows, self._findings = 0, Counter[tuple[str, str | int]]()
        self._lock = new_lock()  # rows are counted by whichever thread scores them

    def add_request(self, status: int, seconds: float) -> None:
        self._statuses[status] += 1
        self._latencies[bisect_left(_BUCKETS, seconds)] += 1
        self._seconds += seconds

    def add_rows(self, count: int, findings: Findings) -> None:
        with self._lock:
            self._rows += count
            for key, number in findings.items():
                self._findings[key] += number

    def samples(self) -> Iterator[Sample]:
        for status, count in self._statuses.items():
            yield "requests_total", "", {"status": status}, count
        for bound, count in zip((*_BUCKETS, "+Inf"), accumulate(self._latencies), strict=True):
            yield "request_seconds", "_bucket", {"le": bound}, count
        yield "request_seconds", "_sum", {}, self._seconds
        yield "request_seconds", "_count", {}, sum(self._latencies)
        with self._lock:
            findings = dict(self._findings)
        yield "rows_total", "", {}, self._rows
        for (name, column), count in findings.items():
            yield f"{name}_total", "", {"column": column}, count
        for outcome, count in self.reloads.items():
            yield "reloads_total", "", {"outcome": outcome}, count


def exposition(models: Mapping[str, ModelMetrics]) -> bytes:
    """Labels each series with its process, because a scrape reaches only one of the workers."""
    lines = {
        family: [f"# HELP ortcy_{family} {purpose}", f"# TYPE ortcy_{family} {kind}"]
        for family, (kind, purpose) in _FAMILIES.items()
    }
    for name, metrics in models.items():
        for family, suffix, labels, value in metrics.samples():
            pairs = {"model": name, "worker": os.getpid(), **labels}.items()
            text = ",".join(f'{key}="{str(label).translate(_ESCAPES)}"' for key, label in pairs)
            lines[family].append(f"ortcy_{family}{suffix}{{{text}}} {value}")
    return "".join(f"{line}\n" for family in lines.values() for line in family).encode()
