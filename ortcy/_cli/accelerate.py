"""`ortcy accelerate`."""

import os
from argparse import Namespace

import onnx
from onnx.external_data_helper import _get_all_tensors

from ortcy._cli.explain import describe_nodes
from ortcy._cli.files import check_destination, write_whole
from ortcy._cli.models import read_model
from ortcy._cli.terminal import Outcome, about, count, printable
from ortcy._load.source import serialize
from ortcy._rewrite import rewrite


def _files_of(path: str) -> set[str]:
    """The model's own file, and those of its external data."""
    if not os.path.isfile(path):  # a pipe can be read only once
        return set()
    tensors = _get_all_tensors(onnx.load(path, "protobuf", load_external_data=False))
    names = {entry.value for t in tensors for entry in t.external_data if entry.key == "location"}
    return {path} | {os.path.join(os.path.dirname(path), name) for name in names}


def run(options: Namespace) -> Outcome:
    model = read_model(options.model)
    check_destination(options.output, _files_of(options.model))
    with about(options.model):
        nodes = describe_nodes(rewrite(model, fix_known_errors=options.fix_known_errors))
        data = serialize(model)
    write_whole(options.output, data)
    return Outcome(
        {"model": options.model, "output": options.output, "bytes": len(data)} | nodes.data,
        f"{nodes.text}\nwrote {printable(options.output)}, {count(len(data), 'byte')}",
    )
