"""`ortcy check`."""

import json
import warnings
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

import ortcy
from ortcy._cli.compare import Comparison, Tolerance, agree, describe, verdict
from ortcy._cli.generate import Generator
from ortcy._cli.models import open_session, read_model, required_inputs
from ortcy._cli.runtimes import Runtimes, refuse_options
from ortcy._cli.stored import Feeds, numbered, read_numbered
from ortcy._cli.terminal import Outcome, UserError, about, count

ONNX_TOLERANCE = Tolerance(rtol=1e-3, atol=1e-7)
DEFAULT_ROWS = 2000
DEFAULT_VALUES = 2_000_000
# The batch size decides which method of a kernel runs.
SMALL_BATCHES = (1, 1, 1, 1, 3, 20, 100)


def _model_in(folder: Path) -> Path:
    found = list(folder.glob("model.onnx")) or list(folder.glob("*.onnx"))
    if len(found) != 1:
        raise UserError(f"{folder}: it has no model.onnx; name the folder above the data sets")
    return found[0]


def _stored_tolerance(folder: Path) -> Tolerance:
    path = folder / "data.json"
    if not path.exists():
        return ONNX_TOLERANCE
    with about(path):
        settings = json.loads(path.read_bytes())
        if not isinstance(settings, dict):
            raise ValueError("it must hold an object")
        given = [settings.get(name) for name in ("rtol", "atol")]
        if not all(value is None or isinstance(value, int | float) for value in given):
            raise ValueError("rtol and atol must be numbers")
        return ONNX_TOLERANCE.overridden(*given)


def _check_folder(options: Namespace) -> Outcome:
    refuse_options(
        options, ["against", "input", "reference", "rows", "row_shape", "seed"], "on a folder"
    )
    folder = Path(options.model)
    data_sets = numbered(folder, r"test_data_set_(\d+)").values()
    path = str(_model_in(folder))
    if not data_sets:
        raise UserError(f"{folder}: it has no test_data_set_N; for generated inputs, name {path}")
    model, session = read_model(path), open_session(path, options)
    tolerance = _stored_tolerance(folder).overridden(options.rtol, options.atol)
    required = required_inputs(model)
    inputs = required + [value for value in model.graph.input if value not in required]
    results = {}
    for data_set in data_sets:
        feeds = read_numbered(data_set, "input", inputs)
        expected = read_numbered(data_set, "output", list(model.graph.output))
        if not expected:
            raise UserError(f"{data_set}: it has no output_N.pb to compare with")
        with about(data_set):
            answers = session.run(feeds, output_names=list(expected))
        comparisons = results[data_set.name] = [Comparison(name) for name in expected]
        for comparison, got in zip(comparisons, answers, strict=True):
            comparison.add(got, expected[comparison.name], tolerance)
    passed = all(map(agree, results.values()))
    records = [
        {"name": name, "passed": agree(found), "outputs": [asdict(c) for c in found]}
        for name, found in results.items()
    ]
    parts = [f"{name}\n{describe(found)}" for name, found in results.items()]
    return Outcome(
        {"model": path, "against": "the stored outputs", "passed": passed, **asdict(tolerance)}
        | {"data_sets": records},
        "\n\n".join([*parts, verdict(passed, tolerance, "the stored outputs")]),
        passed,
    )


def _batch_sizes(generator: Generator, wanted: int | None) -> list[int]:
    rows = wanted or max(1, min(DEFAULT_ROWS, DEFAULT_VALUES // max(generator.row_size, 1)))
    if generator.fixed_rows:
        return [generator.fixed_rows] * -(-rows // generator.fixed_rows)
    small = [size for size in SMALL_BATCHES if size * len(SMALL_BATCHES) < rows]
    return [rows - sum(small), *small]


def _check_model(options: Namespace) -> Outcome:
    runtimes = Runtimes(options)
    rows = thresholds = None
    if options.input:
        refuse_options(options, ["rows", "row_shape", "seed"], "with --input")
        batches: Iterator[Feeds] = runtimes.given_inputs()
        source = "the given inputs"
    else:
        generator = runtimes.generator()
        sizes = _batch_sizes(generator, options.rows)
        batches = (generator.feeds(size, odd=True) for size in sizes)
        rows, thresholds = sum(sizes), sum(map(len, generator.landmarks.thresholds.values()))
        source = count(rows, "generated row")
        source += f", drawn from around {count(thresholds, 'threshold')}" if thresholds else ""
        if unreached := generator.landmarks.unreached:
            message = f"generated values do not aim at the thresholds of {unreached}"
            warnings.warn(f"{message}, whose input is computed", stacklevel=1)
    comparisons = runtimes.compare(batches)
    passed, peer = agree(comparisons), f"onnxruntime {ortcy.get_ort_version()}"
    return Outcome(
        {"model": options.model, "against": peer, "passed": passed, **asdict(runtimes.tolerance)}
        | {"rows": rows, "thresholds": thresholds, "outputs": [asdict(c) for c in comparisons]},
        f"ortcy against onnxruntime on {source}\n\n{describe(comparisons)}\n\n"
        + verdict(passed, runtimes.tolerance, peer)
        + "\nThe training library was not asked, so a faulty export can pass; see --against",
        passed,
    )


def run(options: Namespace) -> Outcome:
    with about(options.model):
        is_folder = bool(options.model) and Path(options.model).is_dir()
    if options.against and not is_folder:
        from ortcy._cli.against import check_against

        return check_against(options)
    refuse_options(options, ["missing"], "without --against")
    return _check_folder(options) if is_folder else _check_model(options)
