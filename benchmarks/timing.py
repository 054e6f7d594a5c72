"""The method that every benchmark shares: sides take turns in one process, and medians compare.

Import this module before onnxruntime, for it turns telemetry off.
"""

import os
import pickle
import platform
import re
import statistics
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

CACHE = Path(__file__).resolve().parent.parent / "build" / "workloads"
# `figures.py --prepare` sets this variable. Each side then runs once, so the times mean nothing.
REHEARSAL = "ORTCY_BENCHMARK_REHEARSAL"


def cpu_name() -> str:
    info = Path("/proc/cpuinfo")
    text = info.read_text() if info.exists() else ""
    name = re.search(r"model name\s*: (.*)", text)
    model = re.search(r"cpu family\s*: (\d+)\s+model\s*: (\d+)", text)
    if not (name and model):
        return platform.machine()
    return f"{name[1]} (family {model[1]}, model {model[2]})"


def time_in_turn(
    sides: Mapping[str, Callable[[], object]], rounds: int = 31, turn_seconds: float = 0.015
) -> dict[str, float]:
    """Typical seconds a call of each side. A turn repeats its side for about `turn_seconds`.

    A shared machine changes pace between rounds, so each time is first taken relative to its own
    round. With two sides, the ratio of the results is the median of the rounds' ratios.
    """

    def turn(call: Callable[[], object], repeats: int) -> float:
        start = time.perf_counter()
        for _ in range(repeats):
            call()
        return (time.perf_counter() - start) / repeats

    if os.environ.get(REHEARSAL):
        return {name: turn(call, 1) for name, call in sides.items()}
    repeats = dict.fromkeys(sides, 1)
    for _ in range(2):  # the first pass also warms up
        for name, call in sides.items():
            repeats[name] = max(1, round(turn_seconds / turn(call, repeats[name])))
    turns = [
        {name: turn(call, repeats[name]) for name, call in sides.items()} for _ in range(rounds)
    ]
    paces = [statistics.geometric_mean(times.values()) for times in turns]
    return {
        name: statistics.median(paces)
        * statistics.median(times[name] / pace for times, pace in zip(turns, paces, strict=True))
        for name in sides
    }


def cached(name: str, train: Callable[[], Any], folder: Path = CACHE) -> Any:
    """Returns what `train` does, which is called only if `folder` has no pickle of that name."""
    path = folder / f"{name}.pickle"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(f".{os.getpid()}")  # no reader sees half a file
        partial.write_bytes(pickle.dumps(train()))
        partial.replace(path)
    return pickle.loads(path.read_bytes())


def rounded(number: float) -> str:
    """Writes a number with two significant digits, since a further one would be noise."""
    number = float(f"{number:.2g}")
    return f"{number:,.0f}" if abs(number) >= 10 else f"{number:#.2g}"


def multiple(ratio: float) -> str:
    return f"{rounded(ratio)}x"


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Prints a Markdown table, each row as soon as it is measured."""
    print(f"\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)
