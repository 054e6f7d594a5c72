"""One model in ortcy and in onnxruntime, side by side."""

import os
import warnings
from argparse import Namespace
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import onnxruntime
from onnx import helper

import ortcy
from ortcy._cli.compare import Comparison, Tolerance, agree
from ortcy._cli.formats import STANDARD_STREAM, format_in
from ortcy._cli.generate import Generator
from ortcy._cli.info import bundled_operators
from ortcy._cli.models import FATAL_ONLY, open_session, read_model
from ortcy._cli.stored import Feeds, conformed, read_inputs
from ortcy._cli.terminal import UserError, about
from ortcy._formats import NETWORK_NODE
from ortcy._graph.graph import all_nodes, attribute, is_op
from ortcy._load.options import CPU

TOLERANCE = Tolerance(rtol=1e-5, atol=1e-6)
# A fused network adds in another order than onnxruntime, and each layer rounds again.
NETWORK_TOLERANCE = Tolerance(rtol=1e-4, atol=1e-5)


class Runtimes:
    def __init__(self, options: Namespace) -> None:
        # Without the repairs, any difference from onnxruntime is a fault of ortcy's.
        options.fix_known_errors = bool(options.fix_known_errors)
        self.options = options
        self.reference_path = options.reference or options.model
        self.model = read_model(options.model)
        # ortcy goes first, for it refuses malformed trees, on which onnxruntime can hang.
        self.ours = open_session(options.model, options)
        is_network = any(report.node == NETWORK_NODE for report in self.ours.explain())
        tolerance = NETWORK_TOLERANCE if is_network else TOLERANCE
        self.tolerance = tolerance.overridden(options.rtol, options.atol)
        if any(report.warning for report in self.ours.explain()) and not options.fix_known_errors:
            warnings.warn(
                "ortcy repairs that error by default; the repair is off in this comparison",
                stacklevel=1,
            )
        self.reference = self.model
        if options.reference:
            self.reference = read_model(options.reference)
            open_session(options.reference, options).close()
        self.stock = self._open_stock()
        self.output_names = [value.name for value in self.ours.get_outputs()]
        for side in ("get_inputs", "get_outputs"):
            ours, theirs = ([v.name for v in getattr(s, side)()] for s in (self.ours, self.stock))
            if ours != theirs:
                raise UserError(f"{self.reference_path} has {theirs} where the model has {ours}")

    @contextmanager
    def _stock_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # onnxruntime's errors have no base class of their own
            raise UserError(f"{self.reference_path}: onnxruntime fails: {error}") from None

    def _open_stock(self) -> Any:
        libraries = [os.path.abspath(p) if os.path.exists(p) else p for p in self.options.lib]
        bundled = bundled_operators()
        nodes = all_nodes(self.reference.graph)
        if any(node.op_type in bundled.get(node.domain, ()) for node in nodes):
            libraries += ortcy.get_ort_ext_libs()
            warnings.warn(
                f"{self.reference_path} has ortcy's operators, so both sides run the same "
                "kernels; to compare with onnxruntime's, name the original model in --reference",
                stacklevel=1,
            )
        settings = onnxruntime.SessionOptions()
        settings.intra_op_num_threads = self.options.threads
        settings.log_severity_level = FATAL_ONLY
        with self._stock_errors():
            for library in dict.fromkeys(libraries):
                settings.register_custom_ops_library(library)
            return onnxruntime.InferenceSession(self._stock_model(), settings, providers=[CPU])

    def _stock_model(self) -> str | bytes:
        """The reference model, with C.UTF-8 for each StringNormalizer that names no locale.

        onnxruntime's default is en_US.UTF-8, which changes case alike but most containers lack.
        """
        normalizers = [
            node
            for node in all_nodes(self.reference.graph)
            if is_op(node, "StringNormalizer") and attribute(node, "locale") is None
        ]
        if not normalizers:
            return str(self.reference_path)
        for node in normalizers:
            node.attribute.append(helper.make_attribute("locale", "C.UTF-8"))
        return bytes(self.reference.SerializeToString())

    def generator(self) -> Generator:
        with about(self.options.model):
            return Generator(self.reference, dict(self.options.row_shape), self.options.seed)

    def given_inputs(self) -> Iterator[Feeds]:
        """Those of --input: all arrays at once, or a table's rows in batches."""
        options, path = self.options, self.options.input[0]
        is_table = options.input_format or path == STANDARD_STREAM or os.path.isdir(path)
        if not (is_table or any(map(format_in, options.input))):
            yield read_inputs(options.input, self.model)
            return
        if len(options.input) > 1:
            raise UserError(f"{', '.join(options.input)}: a table must be the only --input")
        from ortcy._cli.tables.intake import intake_of
        from ortcy._cli.tables.source import open_table

        with about(options.model):
            intake = intake_of(self.ours, options.model)
        declared = {value.name: value for value in self.model.graph.input}
        with open_table(path, intake, options) as source:
            for batch in source.batches():
                if not len(batch):
                    raise ValueError("there are no rows")
                feeds = source.apply(intake.feeds, batch)
                yield {name: conformed(x, declared[name]) for name, x in feeds.items()}

    def compare(self, batches: Iterable[Feeds]) -> list[Comparison]:
        comparisons = [Comparison(name) for name in self.output_names]
        source = ", ".join(self.options.input) or "generated inputs (see --input and --row-shape)"
        with about(f"{self.options.model}, on {source}"):
            for feeds in batches:
                answers = self.ours.run(feeds)
                with self._stock_errors():
                    expected = self.stock.run(None, feeds)
                for comparison, got, wanted in zip(comparisons, answers, expected, strict=True):
                    comparison.add(got, wanted, self.tolerance)
        if not agree(comparisons) and self._sums_text():
            warnings.warn(
                "ortcy sums a text's terms in double precision and onnxruntime in single, so large "
                "scores, as of naive Bayes, may need --rtol 1e-3, and a tie may get another label",
                stacklevel=1,
            )
        return comparisons

    def _sums_text(self) -> bool:
        products = ("sparse into Linear", "sparse into MatMul", "sparse into Gemm")
        return any(word in record.reason for record in self.ours.explain() for word in products)


def refuse_options(options: Namespace, names: Iterable[str], reason: str) -> None:
    """An option that would have no effect is a mistake."""
    for name in names:
        if getattr(options, name, None):
            raise UserError(f"{options.model}: --{name.replace('_', '-')} has no use {reason}")
