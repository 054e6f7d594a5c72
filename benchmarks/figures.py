"""Runs the benchmarks in turn, and writes their tables into docs/performance.md and the README.

    python benchmarks/figures.py --prepare    trains the models, and tries each benchmark briefly
    python benchmarks/figures.py              measures; run it on a quiet machine
    python benchmarks/figures.py serving      measures one again, on the same machine

A benchmark is a script of this folder that prints Markdown tables. To add one, add a line to
BENCHMARKS. Its tables go between its two marks on the page, or else into a new section at the end.
The page is saved after each benchmark, and one that fails leaves a note in place of its tables.
"""

import argparse
import ast
import os
import platform
import re
import subprocess
import sys
import time
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

import psutil
from timing import REHEARSAL, cpu_name

FOLDER = Path(__file__).resolve().parent
ROOT = FOLDER.parent
PEERS = """onnxruntime scikit-learn xgboost-cpu lightgbm catboost pandas scikit-learn-intelex ydf
    shap woodelf-explainer"""
NOT_MEASURED = "*These figures have not been measured.*"


class Benchmark(NamedTuple):
    name: str  # of the script, and of its marks on the page
    arguments: str = ""
    brief: str = ""  # further arguments for --prepare, if the script times by a method of its own
    table_count: int | None = None  # how many of its tables the page shows, if not all


BOOSTERS = "xgb_categories lgb_categories hgb_categories catboost_categories"
PIPELINES = "onehot_logistic onehot_mlp onehot_xgb ordinal_lgb onehot_rf"
FORESTS = "xgb_binary lgb_regression lgb_multiclass catboost_regression rf_deep rf_digits"
SHAPES = "one_tree short_chains wide scattered_sets"
# The most important come first, since a run may be cut short.
BENCHMARKS = [
    Benchmark("predictor", f"{BOOSTERS} {PIPELINES} svc --rounds 5"),
    Benchmark("pipelines", f"{PIPELINES} ovr_rf poly_ridge --rounds 5"),
    Benchmark("forests", f"{FORESTS} --rounds 5"),
    Benchmark("estimators", "--slowest 5"),
    Benchmark("own_code"),
    Benchmark("packages"),
    Benchmark("serving", "--rounds 5", brief="--requests 2000 --rounds 1"),
    Benchmark("call_overhead", table_count=1),
    Benchmark("containers", table_count=1),
    Benchmark("networks"),
    Benchmark("samples", "svc knn"),
    Benchmark("text"),
    Benchmark("explanations"),
    Benchmark("files", "--rounds 1", brief="--rows 2000"),
    Benchmark("cold_start", "xgb_categories onehot_logistic --rounds 7"),
    Benchmark("booster_files", "--rounds 5"),
    Benchmark("large_loads"),
    Benchmark("forest_curves", f"{SHAPES} --sizes 1 16 256 10000 --load"),
    Benchmark("embedding"),
    Benchmark("text_memory", brief="--texts 100 --terms 1000"),
    Benchmark("operators"),
]
# The README's rows: the model, the peer, and the benchmark and workload that measure them.
HEADLINES = [
    ("XGBoost with categories, from a frame", "XGBoost", "predictor", "xgb_categories"),
    ("A pipeline: impute, scale, one-hot, XGBoost", "scikit-learn", "predictor", "onehot_xgb"),
    ("That pipeline's ONNX export", "onnxruntime", "pipelines", "onehot_xgb"),
    ("A pipeline with its own pandas function", "scikit-learn", "own_code", "Ratios and bins"),
    ("The export of an XGBoost model", "onnxruntime", "forests", "xgb_binary"),
    ("The export of a deep random forest", "onnxruntime", "forests", "rf_deep"),
    ("A small network with embeddings", "onnxruntime", "networks", "Embeddings and MLP"),
]
# The columns for a batch and for one row, where a benchmark has other names for them.
HEADLINE_COLUMNS = {"own_code": ("5,000 rows", "One record"), "networks": ("10,000 rows", "1 row")}


def marked(name: str) -> re.Pattern[str]:
    """Matches a block of figures with its marks. The group `content` is what lies between them."""
    return re.compile(rf"<!-- {name} -->\n(?P<content>.*?)<!-- /{name} -->", re.S)


def block_of(page: str, name: str) -> str:
    match = marked(name).search(page)
    return match["content"].strip() if match else ""


def with_block(page: str, name: str, content: str) -> str:
    block = f"<!-- {name} -->\n\n{content}\n\n<!-- /{name} -->"
    page, count = marked(name).subn(lambda _: block, page)
    if count:
        return page
    script = ast.parse((FOLDER / f"{name}.py").read_text(encoding="utf-8"))
    title, summary = name.replace("_", " ").capitalize(), ast.get_docstring(script) or "\n"
    return f"{page}\n## {title}\n\n{summary.splitlines()[0]}\n\n{block}\n"


def tables_in(output: str) -> list[str]:
    return [table.strip() for table in re.findall(r"(?:^\|.*\|(?:\n|\Z)){3,}", output, re.M)]


def cell(tables: str, workload: str, column: str) -> str:
    """Returns a figure of the first table, or nothing if it was not measured."""
    rows = [[cell.strip(" `") for cell in line.split("|")[1:-1]] for line in tables.splitlines()]
    return next((row[rows[0].index(column)] for row in rows if row[:1] == [workload]), "")


def headlines(page: str) -> str:
    lines = ["| Model | Against | A batch | One row |", "|---|---|---|---|"]
    for model, peer, name, workload in HEADLINES:
        columns = HEADLINE_COLUMNS.get(name, ("Batch", "One row"))
        batch, row = (cell(block_of(page, name), workload, column) for column in columns)
        if batch:
            lines.append(f"| {model} | {peer} | {batch} | {row} |")
    if len(lines) == 2:
        return NOT_MEASURED
    return "\n".join([*lines, "", f"These are speeds on one thread. {processor()}"])


def processor() -> str:
    from ortcy.kernels import _isa

    return f"The processor is {cpu_name()}, which runs the `{_isa.selected()}` kernels."


def machine() -> str:
    import ortcy

    installed = {package.name.replace("_", "-"): package for package in metadata.distributions()}
    peers = [f"{name} {installed[name].version}" for name in PEERS.split() if name in installed]
    return (
        f"{processor()} It has {os.cpu_count()} cores.\n"
        f"The software is {platform.system()}, Python {platform.python_version()}, "
        f"ortcy {ortcy.__version__}, {', '.join(peers)}."
    )


def run(benchmark: Benchmark, is_rehearsal: bool, timeout: float) -> list[str]:
    """Returns the tables that a benchmark prints, or none if it fails or takes too long."""
    arguments = f"{benchmark.arguments} {benchmark.brief * is_rehearsal}".split()
    settings = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "PYTHONUTF8"], "1")
    with psutil.Popen(
        [sys.executable, FOLDER / f"{benchmark.name}.py", *arguments],
        env=os.environ | settings | {REHEARSAL: "1" * is_rehearsal},
        stdout=subprocess.PIPE,
        encoding="utf-8",
    ) as process:
        try:
            output, _ = process.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            # A server that it started would disturb the later benchmarks.
            for running in [*process.children(recursive=True), process]:
                running.kill()
            return []
    print(output, end="")
    return [] if process.returncode else tables_in(output)[: benchmark.table_count]


def main() -> int:
    names = [benchmark.name for benchmark in BENCHMARKS]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", help=f"only these, of {', '.join(names)}")
    purpose = "train and keep the models; the pages, with meaningless figures, go to build/figures"
    parser.add_argument("--prepare", action="store_true", help=purpose)
    parser.add_argument("--timeout", type=float, default=600, help="seconds for each benchmark")
    options = parser.parse_args()
    if unknown := set(options.names) - set(names):
        parser.error(f"there is no benchmark {', '.join(unknown)}; see --help")

    paths = [ROOT / "docs" / "performance.md", ROOT / "README.md"]
    page, readme = (path.read_text(encoding="utf-8") for path in paths)
    if options.prepare:
        paths = [ROOT / "build" / "figures" / path.name for path in paths]
        paths[0].parent.mkdir(parents=True, exist_ok=True)
    elif options.names and block_of(page, "machine") != machine():
        parser.error("the page's figures are from another processor or software; run them all")
    page = with_block(page, "machine", machine())
    for name in options.names or names:  # so that no figure of an earlier run is left among them
        page = with_block(page, name, NOT_MEASURED)

    failed = []
    for benchmark in BENCHMARKS:
        if options.names and benchmark.name not in options.names:
            continue
        start = time.perf_counter()
        tables = run(benchmark, options.prepare, options.timeout)
        failed += [] if tables else [benchmark.name]
        result = "done" if tables else "FAILED"
        print(
            f"\n==== {benchmark.name}: {result} in {time.perf_counter() - start:.0f} s", flush=True
        )
        page = with_block(page, benchmark.name, "\n\n".join(tables) or NOT_MEASURED)
        paths[0].write_text(page, encoding="utf-8")
        paths[1].write_text(with_block(readme, "headlines", headlines(page)), encoding="utf-8")
    if failed:
        print(f"These failed, and can be run again by name: {' '.join(failed)}", file=sys.stderr)
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
