"""`ortcy predict`."""

import os
import sys
from argparse import Namespace
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from typing import Any, TypeVar

from ortcy._cli.files import check_destination, whole_file
from ortcy._cli.formats import STANDARD_STREAM, format_in, format_of
from ortcy._cli.models import open_predictor
from ortcy._cli.scores import Scorer
from ortcy._cli.tables import cpu_count
from ortcy._cli.tables.intake import Intake, intake_of
from ortcy._cli.tables.reader import Batch
from ortcy._cli.tables.source import open_table
from ortcy._cli.tables.writers import open_writer, table_of
from ortcy._cli.terminal import Outcome, UserError, about, count, printable, progress_bar, tell
from ortcy._importers.files import is_onnx
from ortcy._load.source import Source

Item = TypeVar("Item")
Result = TypeVar("Result")
_MOST_SCORES = 1 << 19  # in one batch


def _in_order(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Generator[tuple[Item, Result], None, None]:
    """As `Executor.map`, but it reads only a few items ahead."""
    waiting: deque[tuple[Item, Future[Result]]] = deque()

    def finished(left: int) -> Iterator[tuple[Item, Result]]:
        while len(waiting) > left:
            item, future = waiting.popleft()
            yield item, future.result()

    pool = ThreadPoolExecutor(threads)
    try:
        for item in items:
            waiting.append((item, pool.submit(work, item)))
            yield from finished(threads + 1)
        yield from finished(0)
    finally:
        pool.shutdown(cancel_futures=True)


def _check_output(options: Namespace, kind: str) -> None:
    if options.output != STANDARD_STREAM:
        with about(options.model):
            is_stored = os.path.isfile(options.model) and is_onnx(options.model)
            models = Source.of(options.model).files() if is_stored else [options.model]
        table = 0 if options.table == STANDARD_STREAM else options.table
        check_destination(
            options.output, [*models, table, options.background or table, *options.lib]
        )
    elif options.json:
        raise UserError("--json prints a summary, so the rows need -o; or did you mean --to jsonl?")
    elif kind == "parquet" and sys.stdout.isatty():
        raise UserError("Parquet is not text; give -o, or redirect the output")


def _background(options: Namespace, intake: Intake, names: list[str]) -> Any:
    """All its rows. If the model's columns go by position, `names` are those of the main table."""
    own = Namespace(**vars(options))
    own.input_format = format_in(options.background) or options.input_format
    own.features = options.features or ([] if intake.names else names)
    with open_table(options.background, intake, own) as source:
        return intake.data(source.whole())


def run(options: Namespace) -> Outcome:
    is_piped = options.output == STANDARD_STREAM
    target = "standard output" if is_piped else options.output
    with about(target):
        form = format_of(options.output, options.output_format, "--to")
    _check_output(options, form.kind)
    for name, value in (("--background", options.background), ("--adds-up-to", options.adds_up_to)):
        if value and not (options.contributions or options.reasons):
            raise UserError(f"{name} has no use without --contributions or --reasons")
    if options.toward is not None and not options.reasons:
        raise UserError("--toward has no use without --reasons")
    if options.offset and (options.contributions or options.adds_up_to):
        name = "--contributions" if options.contributions else "--adds-up-to"
        raise UserError(f"{name} would not add up to a margin with --offset; drop one")
    # Each thread takes whole batches, and so shares in the work on their text too.
    predictor = open_predictor(options.model, options, missing=options.missing)
    with about(options.model):
        intake = intake_of(predictor.session, options.model)
    kept, rows = list(dict.fromkeys(options.keep)), 0
    read = list(dict.fromkeys([*kept, *options.offset]))  # besides the features

    def score(batch: Batch) -> Any:
        others = dict(zip(read, batch.columns[len(source.all_names) :], strict=True))
        chosen = {name: others[name] for name in options.offset}
        offsets = source.offsets(batch, chosen) if chosen else None
        with about(options.model):
            found = source.apply(
                lambda cells: list(scorer.columns(intake.data(cells), offsets)), batch
            )
        columns = [*((name, others[name]) for name in kept), *found]
        if twice := [n for n, times in Counter(n for n, _ in columns).items() if times > 1]:
            raise UserError(f"the output would have {twice[0]!r} twice; rename that column")
        return writer.encode(table_of(columns, len(batch)), is_first=not batch.first)

    with ExitStack() as stack:
        source = stack.enter_context(open_table(options.table, intake, options, read))
        background = _background(options, intake, source.all_names) if options.background else None
        with about(options.model):
            scorer = Scorer(predictor, options, background)
        size = 1 + _MOST_SCORES // scorer.width()
        batches = (piece for batch in source.batches() for piece in batch.pieces(size))
        file = sys.stdout.buffer if is_piped else stack.enter_context(whole_file(options.output))
        writer = stack.enter_context(open_writer(file, form, options.verbatim, target))
        bar = stack.enter_context(progress_bar())
        threads = options.threads or cpu_count()
        results = stack.enter_context(closing(_in_order(score, batches, threads)))
        for batch, encoded in results:
            writer.write(encoded)
            rows += len(batch)
            if not (is_piped and sys.stdout.isatty()):
                bar.show(batch.share, count(rows, "row"))
    if writer.formulas:
        tell(
            f"{target}: put ' before {count(writer.formulas, 'cell')} that a spreadsheet would run "
            "as a formula; --verbatim leaves them"
        )
    return Outcome(
        {"model": options.model, "output": options.output, "rows": rows}
        | {"unseen": source.unseen(), "formulas": writer.formulas},
        "" if is_piped else f"wrote {printable(options.output)}, {count(rows, 'row')}",
    )
