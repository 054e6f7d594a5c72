"""`ortcy bench`."""

import gc
import math
from argparse import Namespace
from array import array
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from functools import partial
from itertools import cycle
from time import perf_counter_ns
from typing import Any

import numpy as np

import ortcy
from ortcy._cli import plot
from ortcy._cli.compare import agree, describe
from ortcy._cli.files import check_destination, write_whole
from ortcy._cli.models import dimensions
from ortcy._cli.runtimes import Runtimes, refuse_options
from ortcy._cli.stored import Feeds
from ortcy._cli.terminal import Outcome, UserError, about, count, progress_bar, table
from ortcy.kernels import _isa

DEFAULT_BATCHES = (1, 10, 100, 1000, 10_000)
# Bounds on the values in one default batch, and on the rows that calls take in turn.
MOST_VALUES = 5_000_000
DISTINCT_ROWS = 1000
TURN_NS = 20_000_000
LEAST_TURNS = 5


@dataclass(frozen=True)
class Timing:
    median_us: float
    p99_us: float
    calls: int


@dataclass(frozen=True)
class Batches:
    """`make(rows)` gives the inputs of one call, with new values each time."""

    make: Callable[[int], Feeds]
    fixed_rows: int | None
    row_size: int

    def sizes(self, wanted: list[int] | None) -> list[int]:
        if self.fixed_rows and wanted not in (None, [self.fixed_rows]):
            raise ValueError(f"its batch size is fixed at {self.fixed_rows}; drop --batch")
        fitting = [n for n in DEFAULT_BATCHES if n == 1 or n * self.row_size <= MOST_VALUES]
        return [self.fixed_rows] if self.fixed_rows else sorted(set(wanted or fitting))

    def pool(self, rows: int) -> list[Feeds]:
        """Inputs to take in turn: repeating one would train the CPU's branch predictor."""
        distinct = min(DISTINCT_ROWS, MOST_VALUES // max(self.row_size, 1))
        return [self.make(rows) for _ in range(max(1, distinct // rows))]


def _given_batches(runtimes: Runtimes, feeds: Feeds) -> Batches:
    """Takes the given rows in order, and begins again when they run out."""
    shapes = {value.name: dimensions(value) for value in runtimes.model.graph.input}
    arrays = {name: x for name, x in feeds.items() if isinstance(x, np.ndarray) and x.ndim}
    batched = {name: x for name, x in arrays.items() if not (shapes[name] or [None])[0]}
    lengths = {len(x) for x in batched.values()}
    if 0 in lengths:
        raise UserError(f"{', '.join(runtimes.options.input)}: there are no rows")
    if len(lengths) != 1:
        return Batches(lambda _: feeds, next(map(len, arrays.values()), 1), MOST_VALUES)
    start = 0

    def make(rows: int) -> Feeds:
        nonlocal start
        chosen = (start + np.arange(rows)) % min(lengths)
        start += rows
        return feeds | {name: x[chosen] for name, x in batched.items()}

    return Batches(make, None, sum(x[:1].size for x in batched.values()))


def _first_rows(runtimes: Runtimes) -> Feeds:
    """Of a table, as many as the largest batch needs."""
    wanted, parts = max(runtimes.options.batch or DEFAULT_BATCHES), []
    for feeds in runtimes.given_inputs():
        parts.append(feeds)
        if len(parts) > 1 and sum(len(next(iter(part.values()))) for part in parts) >= wanted:
            break
    if len(parts) == 1:
        return parts[0]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _batches(runtimes: Runtimes) -> Batches:
    options = runtimes.options
    if options.input:
        refuse_options(options, ["row_shape", "seed"], "with --input")
        return _given_batches(runtimes, _first_rows(runtimes))
    generator = runtimes.generator()
    return Batches(partial(generator.feeds, odd=False), generator.fixed_rows, generator.row_size)


def _take_turn(run: Callable[..., Any], inputs: Iterator[Feeds], times: "array[int]") -> None:
    deadline = perf_counter_ns() + TURN_NS
    for feeds in inputs:
        start = perf_counter_ns()
        run(None, feeds)
        end = perf_counter_ns()
        times.append(end - start)
        if end >= deadline:
            return


def _summary(times: "array[int]") -> Timing:
    ordered = np.sort(times) / 1000
    p99 = ordered[math.ceil(0.99 * len(ordered)) - 1]
    return Timing(float(np.median(ordered)), float(p99), len(ordered))


def _time(
    runtimes: Runtimes, pool: list[Feeds], seconds: float, report: Callable[[float], None]
) -> list[Timing]:
    sides = [(side.run, cycle(pool), array("q")) for side in (runtimes.stock, runtimes.ours)]
    began, turns, share = perf_counter_ns(), 0, 0.0
    gc.disable()
    try:
        while share < 1:
            report(share)
            for side in sides:
                _take_turn(*side)
            turns += 1
            spent = (perf_counter_ns() - began) / 1e9
            share = min(turns / LEAST_TURNS, spent / seconds if seconds else 1)
    finally:
        gc.enable()
    return [_summary(times) for _, _, times in sides]


def _table(results: list[dict[str, Any]]) -> str:
    rows = [["batch", "onnxruntime", "p99", "calls", "ortcy", "p99", "calls", "speed-up"]]
    for result in results:
        row = [f"{result['batch']:,}"]
        for side in (result["onnxruntime"], result["ortcy"]):
            row += [f"{side['median_us']:,.1f}", f"{side['p99_us']:,.1f}", f"{side['calls']:,}"]
        rows.append([*row, f"{result['speedup']:.2f}x"])
    return table(rows, numbers=True)


def run(options: Namespace) -> Outcome:
    if options.plot is not None:
        plot.check_can_draw(options.plot)
        check_destination(options.plot, [options.model])
    runtimes = Runtimes(options)
    batches = _batches(runtimes)
    results, faults = [], []
    with about(options.model), progress_bar() as bar:
        sizes = batches.sizes(options.batch)
        for done, rows in enumerate(sizes):

            def report(share: float, done: int = done, rows: int = rows) -> None:
                bar.show((done + share) / len(sizes), f"batches of {rows:,}")

            report(0)
            pool = batches.pool(rows)
            comparisons = runtimes.compare(pool)  # which also warms both sides up
            if not agree(comparisons):
                faults.append(f"FAILED: the answers differ at batch {rows:,}")
                faults[-1] += "\n" + describe(comparisons)
            stock, ours = _time(runtimes, pool, options.seconds, report)
            results.append(
                {"batch": rows, "onnxruntime": asdict(stock), "ortcy": asdict(ours)}
                | {"speedup": stock.median_us / ours.median_us, "passed": agree(comparisons)}
            )
    setting = f"onnxruntime {ortcy.get_ort_version()}, {count(options.threads, 'thread')}"
    setting += f", {_isa.selected()}"
    if options.plot:
        write_whole(options.plot, plot.draw(options.plot, f"{options.model}\n{setting}", results))
    return Outcome(
        {"model": options.model, "passed": not faults, "threads": options.threads}
        | {"instruction_set": _isa.selected(), "results": results},
        "\n\n".join([f"microseconds a call, median and p99 ({setting})", _table(results), *faults]),
        not faults,
    )
