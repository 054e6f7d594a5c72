"""`ortcy convert`."""

from argparse import Namespace
from typing import Any

from ortcy._cli.files import check_destination, write_whole
from ortcy._cli.terminal import Outcome, about, count, imported, printable
from ortcy._load.source import serialize
from ortcy.predictor import convert


def _sample(path: str) -> Any:
    pandas = imported("pandas", "--sample")
    imported("pyarrow", "--sample")
    with about(path), open(path, "rb") as file:
        return pandas.read_parquet(file)


def run(options: Namespace) -> Outcome:
    check_destination(options.output, filter(None, [options.model, options.sample]))
    sample = _sample(options.sample) if options.sample else None
    with about(options.model):
        data = serialize(convert(options.model, sample, missing=options.missing))
    write_whole(options.output, data)
    return Outcome(
        {"model": options.model, "output": options.output, "bytes": len(data)},
        f"wrote {printable(options.output)}, {count(len(data), 'byte')}",
    )
