"""Tree models at every batch size, and their loading, as multiples of onnxruntime's speed.

    python benchmarks/forest_curves.py [--chart curves.svg]

One thread. Successive calls get different rows, since a processor learns the branches of rows that
repeat. ORTCY_ISA picks the instruction set.
"""

import argparse
from collections.abc import Callable
from functools import partial
from itertools import cycle
from pathlib import Path

from timing import cpu_name, multiple, print_table, time_in_turn  # isort: skip

import forest_shapes
import numpy as np
import onnxruntime
import workloads
from forests import FORESTS, stock_session

import ortcy
from ortcy.kernels import _isa

SIZES = [1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1_000, 10_000]
# Batch size to the seconds that a row takes in onnxruntime and in ortcy.
Curve = dict[int, tuple[float, float]]


def our_session(model: bytes) -> ortcy.OrtSession:
    return ortcy.OrtSession(model, intra_op_num_threads=1, log_severity_level=3)


def model_and_rows(name: str, count: int, seed: int) -> tuple[bytes, np.ndarray]:
    if name in forest_shapes.SHAPES:
        return forest_shapes.build(seed, max(count, 2_000), **forest_shapes.SHAPES[name])
    return workloads.load(name, seed=seed)[:2]


def on_next(run: Callable[[object], object], feeds: list) -> Callable[[], object]:
    endless = cycle(feeds)
    return lambda: run(next(endless))


def measure(model: bytes, rows: np.ndarray, sizes: list[int], rounds: int) -> Curve:
    stock, ours = stock_session(model), our_session(model)
    name = stock.get_inputs()[0].name
    curve = {}
    for size in (size for size in sizes if size <= len(rows)):
        batches = [rows[i : i + size] for i in range(0, len(rows) - size + 1, size)]
        expected = stock.run(None, {name: batches[0]})
        for got, wanted in zip(ours.run(batches[:1]), expected, strict=True):
            np.testing.assert_allclose(got, wanted, rtol=1e-5, atol=1e-5)
        sides = {
            "onnxruntime": on_next(partial(stock.run, None), [{name: x} for x in batches]),
            "ortcy": on_next(ours.run, [[x] for x in batches]),
        }
        for _ in range(16):  # the engine's first calls try its methods
            sides["ortcy"]()
        seconds = time_in_turn(sides, rounds, turn_seconds=0.005)
        curve[size] = (seconds["onnxruntime"] / size, seconds["ortcy"] / size)
    return curve


def load_speed(model: bytes) -> float:
    sides = {"onnxruntime": partial(stock_session, model), "ortcy": partial(our_session, model)}
    seconds = time_in_turn(sides, rounds=3)
    return seconds["onnxruntime"] / seconds["ortcy"]


def draw(curves: dict[str, Curve], path: Path) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    groups = {"Trained models": FORESTS, "Awkward shapes": list(forest_shapes.SHAPES)}
    figure = Figure(figsize=(11, 7), layout="constrained")
    columns = figure.subplots(2, 2, sharex=True, sharey="row").T
    for (speeds, times), (title, names) in zip(columns, groups.items(), strict=True):
        for name in (name for name in names if name in curves):
            sizes, (stock, ours) = list(curves[name]), np.array(list(curves[name].values())).T
            speeds.loglog(sizes, stock / ours, marker=".", label=name)
            times.loglog(sizes, ours * 1e6, marker=".")
        speeds.axhline(1, color="#555555", linewidth=0.8)
        speeds.set(title=title, ylabel="speed as a multiple of onnxruntime")
        speeds.legend(fontsize=7, ncols=3, frameon=False)
        times.set(xlabel="rows a call", ylabel="ortcy's microseconds a row")
        for axes in (speeds, times):
            axes.spines[["top", "right"]].set_visible(False)
            axes.label_outer()
    figure.suptitle(f"One thread, {_isa.selected()}, {cpu_name()}", fontsize=10)
    with rc_context({"svg.fonttype": "none"}):
        figure.savefig(path)


def main() -> None:
    known = [*forest_shapes.SHAPES, *FORESTS]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", default=known, help=f"of {', '.join(known)}")
    parser.add_argument("--sizes", nargs="+", type=int, default=SIZES)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--load", action="store_true", help="also time the loading")
    parser.add_argument("--chart", type=Path, help="where to draw the curves")
    arguments = parser.parse_args()

    curves = {}

    def row(name: str) -> list[str]:
        model, rows = model_and_rows(name, max(arguments.sizes), arguments.seed)
        curves[name] = measure(model, rows, arguments.sizes, arguments.rounds)
        speeds = {size: multiple(stock / ours) for size, (stock, ours) in curves[name].items()}
        loading = [multiple(load_speed(model))] if arguments.load else []
        return [f"`{name}`", *(speeds.get(size, "") for size in arguments.sizes), *loading]

    print(f"{cpu_name()}, {_isa.selected()}, onnxruntime {onnxruntime.__version__}")
    header = ["Rows a call", *(f"{size:,}" for size in arguments.sizes), *["Load"] * arguments.load]
    print_table(header, map(row, arguments.names))
    if arguments.chart:
        draw(curves, arguments.chart)


if __name__ == "__main__":
    main()
