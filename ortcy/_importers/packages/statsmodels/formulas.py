"""Builds the design matrix of a patsy formula. The code of its factors is traced."""

import ast
import builtins
from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from itertools import pairwise, product
from operator import mul, or_
from typing import Any

import numpy as np

from ortcy._importers.data import Data, checked_categories
from ortcy._importers.packages.frames import Frame, answers_only_if, is_missing, joined
from ortcy._ir.description import MISSING_TEXT, NONE_TEXT
from ortcy._ir.ops import BOOL, FLOAT64, TEXT
from ortcy._ir.value import Value, constant, encode, lookup, searchsorted
from ortcy.errors import ModelError

_MOST_COLUMNS = 2**12


def _design(model: Any) -> Any:
    design = getattr(model.data, "model_spec", None) or model.data.design_info
    if not type(design).__module__.startswith("patsy."):
        raise ModelError("ortcy compiles only the formulas that patsy has parsed")
    return design


def _literal(value: Any) -> ast.expr:
    return ast.Constant(np.asarray(value).item())


class _Factor(ast.NodeTransformer):
    """Rewrites a factor's code as a function of a frame `X`, without patsy's own functions.

    Attributes:
        columns: The names of the columns that it reads.
        categories: Its levels, as the function gives them.
        spline: The fitted splines that the function's result is given to, if any.
    """

    def __init__(self, info: Any, model: Any) -> None:
        self.columns: dict[str, None] = {}
        self._state, self._globals = info.state, {}  # type: ignore[var-annotated]
        self._trained_on: Any = getattr(model.data, "frame", None)
        self.spline = None
        self.call: Any = ast.parse(info.state["eval_code"].strip(), mode="eval").body
        code = self.call
        if self._is_patsy(code, "C"):
            code = code.args[0]  # the design has its levels and its contrast
        elif type(spline := self._stateful(code)).__name__ in ("BS", "CR"):
            self.spline, code = spline, code.args[0]
        source, self.categories = ast.unparse(code), list(info.categories or ())
        if any(type(x).__name__ == "Interval" for x in self.categories):
            source, self.categories = f"({source}).astype(str)", list(map(str, self.categories))
        self.code = self.visit(ast.parse(source, mode="eval").body)

    def _is_column(self, name: str) -> bool:
        if self._trained_on is not None:
            return name in self._trained_on
        return name not in self._state["eval_env"].namespace and not hasattr(builtins, name)

    def _is_patsy(self, node: Any, name: str) -> bool:
        if not isinstance(node, ast.Call) or getattr(node.func, "id", "") != name:
            return False
        return bool(self._state["eval_env"].namespace[name].__module__.startswith("patsy."))

    def _stateful(self, node: Any) -> Any:
        owner = getattr(getattr(getattr(node, "func", None), "value", None), "id", "")
        stateful = self._state["transforms"].get(owner)
        return stateful if type(stateful).__module__.startswith("patsy.") else None

    def _column(self, name: str) -> ast.expr:
        self.columns[name] = None
        return ast.Subscript(ast.Name("X", ast.Load()), ast.Constant(name), ast.Load())

    def visit_Name(self, node: ast.Name) -> Any:
        if self._is_column(node.id):
            return self._column(node.id)
        if node.id in (namespace := self._state["eval_env"].namespace):
            if isinstance(value := namespace[node.id], int | float | str):
                return ast.Constant(value)
            self._globals[node.id] = value
        return node

    def visit_Call(self, node: Any) -> Any:
        if self._is_patsy(node, "Q"):
            return self._column(ast.literal_eval(node.args[0]))
        if self._is_patsy(node, "I"):
            return self.visit(node.args[0])
        stateful = self._stateful(node)
        if type(stateful).__name__ not in ("Center", "Standardize") or node.args[1:]:
            return self.generic_visit(node)
        x, options = self.visit(node.args[0]), {k.arg: k.value for k in node.keywords}
        options = {name: ast.literal_eval(value) for name, value in options.items()}
        if type(stateful).__name__ == "Center":
            return ast.BinOp(
                x, ast.Sub(), _literal(float((stateful._sum / stateful._count).item()))
            )
        if options.get("center", True):
            x = ast.BinOp(x, ast.Sub(), _literal(stateful.current_mean.astype(float)))
        spread = np.sqrt(stateful.current_M2 / (stateful.current_n - options.get("ddof", 0)))
        scale = spread.astype(float) if options.get("rescale", True) else 1.0
        return ast.BinOp(x, ast.Div(), _literal(scale))

    def result(self, frame: Frame) -> Data:
        if isinstance(self.code, ast.Subscript) and getattr(self.code.value, "id", "") == "X":
            return frame[next(iter(self.columns))]
        if frame.data.inputs.sample is None and hasattr(self._trained_on, "dtypes"):
            for name, dtype in self._trained_on.dtypes[list(self.columns)].items():
                if dtype.kind == "u" or (dtype.kind == "i" and dtype.itemsize < 4):
                    raise ModelError(
                        f"its formula computes with {name!r} as {dtype}, which may overflow; "
                        "pass sample=, some rows of the training data"
                    )
        function = eval(f"lambda X: {ast.unparse(self.code)}", dict(self._globals))
        function.__name__ = f"of the factor {ast.unparse(self.call)}"
        return frame.trace(function, list(self.columns))

    def basis(self, x: Any) -> Any:
        """Asks the splines for their values."""
        call = ast.Call(self.call.func, [ast.Name("X"), *self.call.args[1:]], self.call.keywords)
        names = {"X": x, **self._state["transforms"]}
        return np.asarray(self._state["eval_env"].eval(ast.unparse(call), inner_namespace=names))


def columns_of(model: Any) -> list[str]:
    """Returns the names of the columns that a formula reads, in the order of the training."""
    factors = [_Factor(info, model) for info in _design(model).factor_infos.values()]
    names = sorted({name for factor in factors for name in factor.columns})
    frame = getattr(model.data, "frame", None)
    return names if frame is None else [name for name in frame if name in names]


def _splines(column: Data, spline: Any, basis: Callable[[Any], Any]) -> Value:
    """Between two knots each spline is a polynomial, which a few of its values determine."""
    knots, degree = np.unique(spline._all_knots), getattr(spline, "_degree", 3)
    x, reach = column.values(FLOAT64), knots[-1] - knots[0]
    column.note_typical(0, knots)
    if degree == 0:
        column.needs_exact_values("splines of degree 0 would magnify that")
        answers_only_if(column, ~np.isnan(x), "only patsy knows its splines of degree 0 for a gap")
    pieces = [(low, high, degree) for low, high in pairwise(knots)]
    if type(spline).__name__ == "BS":
        column.require(~((x < knots[0]) | (x > knots[-1])), "it is beyond the splines' knots")
    else:  # natural splines go on as straight lines
        pieces = [(knots[0] - reach, knots[0], 1), *pieces, (knots[-1], knots[-1] + reach, 1)]
    tables = []
    for low, high, order in pieces:
        shares = (np.arange(order + 1) + 0.5) / (order + 1)
        fitted = np.polynomial.polynomial.polyfit(shares, basis(low + shares * (high - low)), order)
        tables.append(np.pad(fitted, [(0, degree - order), (0, 0)]))
    lows, highs, _ = np.transpose(pieces)
    piece = searchsorted([lows[1:]], x)
    share = (x - lookup(piece, lows)) / lookup(piece, highs - lows)
    coefficients = [lookup(piece, np.array(tables)[:, power]) for power in range(degree, -1, -1)]
    return reduce(lambda higher, lower: higher * share + lower, coefficients)


def _gaps(categories: Any) -> list[Any]:
    return [MISSING_TEXT, NONE_TEXT] if isinstance(categories[0], str) else [np.nan]


def _coding(contrast: Any, categories: Any) -> Any:
    """Adds NaN for the gaps, and 0 for the other values, which keeps the product sparse."""
    missing = np.full((len(_gaps(categories)), contrast.shape[1]), np.nan)
    return np.vstack([contrast, missing, np.zeros(contrast.shape[1])])


def _levels(column: Data, categories: Any) -> tuple[Value, Value]:
    """Returns each row's level, and whether it has none."""
    keys = checked_categories(categories, column.label(0))
    column.needs_exact_values("a formula looks for categories in the result")
    column.note(0, categories=keys, refuses_unseen=True)
    is_text, gaps = isinstance(keys[0], str), _gaps(keys)
    levels = encode(column.values(TEXT if is_text else FLOAT64), [*keys, *gaps])
    column.require(levels < len(keys) + len(gaps), "the formula never saw this category")
    return levels, levels >= len(keys)


def _note_typical(model: Any, frame: Frame) -> None:
    trained_on: Any = getattr(model.data, "frame", None)
    for name, column in frame.items() if hasattr(trained_on, "iloc") else ():
        if (values := np.asarray(trained_on[name])).dtype.kind in "iuf":
            column.note_typical(0, np.nanquantile(values, [0.01, 0.5, 0.99]))


def design_of(model: Any, data: Data) -> tuple[Data, Value]:
    """Returns the design's columns, and whether patsy drops a row for a missing value.

    Such a row has NaN in some column, so that its contributions add up to NaN too.
    """
    design, frame = _design(model), Frame(data, columns_of(model))
    if len(design.column_names) > _MOST_COLUMNS:
        raise ModelError(f"its formula has over {_MOST_COLUMNS:,} columns")
    _note_typical(model, frame)
    sources, values, categories, gaps = {}, {}, {}, [constant(False, BOOL)]
    for key, info in design.factor_infos.items():
        factor = _Factor(info, model)
        sources[key] = column = factor.result(frame)
        if column.width != 1:
            raise ModelError(f"its factor {key.name()} gives several columns")
        if info.type == "categorical":
            categories[key] = factor.categories
            values[key], is_gap = _levels(column, factor.categories)
        elif factor.spline:
            values[key], is_gap = _splines(column, factor.spline, factor.basis), is_missing(column)
        else:
            values[key], is_gap = column.values(FLOAT64), np.isnan(column.values(FLOAT64))
        gaps.append(is_gap)
    columns = []
    for term in (term for terms in design.term_codings.values() for term in terms):
        codings = [constant(1, FLOAT64)] * (not term.factors)
        for key in term.factors:
            contrast = getattr(term.contrast_matrices.get(key), "matrix", None)
            if contrast is not None:
                contrast = _coding(contrast, categories[key])
            codings.append(values[key] if contrast is None else lookup(values[key], contrast))
        # The columns of the first factor vary the fastest.
        picks = np.array(list(product(*(range(x.width) for x in reversed(codings)))))[:, ::-1]
        if len(picks):
            result = reduce(mul, [x[:, picks[:, index]] for index, x in enumerate(codings)])
            columns.append(joined(data, [sources[key] for key in term.factors]).derived(result))
    return replace(joined(data, columns), names=design.column_names), reduce(or_, gaps)
