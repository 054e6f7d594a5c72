"""`ortcy accelerate`."""

from argparse import Namespace

from ortcy._cli.explain import describe_nodes
from ortcy._cli.files import check_destination, write_whole
from ortcy._cli.models import parsed
from ortcy._cli.terminal import Outcome, about, count, printable
from ortcy._load.accelerate import rewrite_for_storage
from ortcy._load.source import Source, serialize


def run(options: Namespace) -> Outcome:
    with about(options.model):
        source = Source.of(options.model)
    model = parsed(source, options.model)
    check_destination(options.output, source.files())
    with about(options.model):
        reports = rewrite_for_storage(model, fix_known_errors=options.fix_known_errors is not False)
        data = serialize(model)
    write_whole(options.output, data)
    nodes = describe_nodes(reports)
    return Outcome(
        {"model": options.model, "output": options.output, "bytes": len(data)} | nodes.data,
        f"{nodes.text}\nwrote {printable(options.output)}, {count(len(data), 'byte')}",
    )
