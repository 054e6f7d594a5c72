"""`ortcy convert`."""

from argparse import Namespace
from typing import Any

from ortcy._cli.files import check_destination, write_whole
from ortcy._cli.terminal import Outcome, UserError, about, count, imported, printable
from ortcy._importers.mlflow_folders import model_file
from ortcy._importers.pickles import is_pickle, unpickled
from ortcy._load.source import serialize
from ortcy.predictor import Predictor, convert


def _sample(path: str) -> Any:
    pandas = imported("pandas", "--sample")
    imported("pyarrow", "--sample")
    with about(path), open(path, "rb") as file:
        return pandas.read_parquet(file)


def _converted(options: Namespace, sample: Any) -> bytes:
    model = model_file(options.model)
    if options.trust_pickle and is_pickle(model):
        model = unpickled(model)
    if isinstance(model, Predictor):
        if not options.compiled:
            raise UserError(f"{options.model} holds a Predictor, which only --compiled can write")
        return model._saved_form()
    if options.compiled:
        return Predictor(model, sample=sample, missing=options.missing)._saved_form()
    return serialize(convert(model, sample, missing=options.missing))


def run(options: Namespace) -> Outcome:
    check_destination(options.output, filter(None, [options.model, options.sample]))
    sample = _sample(options.sample) if options.sample else None
    with about(options.model):
        data = _converted(options, sample)
    write_whole(options.output, data)
    return Outcome(
        {"model": options.model, "output": options.output, "bytes": len(data)},
        f"wrote {printable(options.output)}, {count(len(data), 'byte')}",
    )
