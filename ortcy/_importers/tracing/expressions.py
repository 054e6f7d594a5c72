"""What stands for `DataFrame.eval`, whose Python engine applies the operators of Series."""

import ast
import operator
import re
import sys
from functools import reduce
from typing import Any

import numpy as np

from ortcy._importers.tracing import tables
from ortcy._importers.tracing.indexing import expect_own_frame, get_item, set_item
from ortcy._importers.tracing.tables import Table
from ortcy._importers.tracing.trace import expect, refuse
from ortcy._ir.ops import BOOL, FLOAT64, INT64

_UNUSUAL = "gives `eval` more than arithmetic on columns and numbers"
_OPERATORS: dict[type, tuple[str, Any]] = {
    ast.Add: ("add", operator.add),
    ast.Sub: ("subtract", operator.sub),
    ast.Mult: ("multiply", operator.mul),
    ast.Div: ("divide", operator.truediv),
    ast.FloorDiv: ("floor_divide", operator.floordiv),
    ast.Mod: ("remainder", operator.mod),
    ast.Pow: ("power", operator.pow),
    ast.USub: ("negative", operator.neg),
    ast.Lt: ("less", operator.lt),
    ast.LtE: ("less_equal", operator.le),
    ast.Gt: ("greater", operator.gt),
    ast.GtE: ("greater_equal", operator.ge),
    ast.Eq: ("equal", operator.eq),
    ast.NotEq: ("not_equal", operator.ne),
    ast.And: ("bitwise_and", operator.and_),
    ast.Or: ("bitwise_or", operator.or_),
    ast.Not: ("invert", operator.invert),
    ast.Invert: ("invert", operator.invert),
}
_FUNCTIONS = ("abs", "sqrt", "exp", "expm1", "log", "log1p", "log10", "sin", "cos", "tanh")
_QUOTED = "_quoted_"


def _operated(op: ast.AST, *operands: Any) -> Any:
    name, real = _OPERATORS.get(type(op)) or refuse(_UNUSUAL)
    if any(isinstance(x, Table) for x in operands):
        return tables.ufunc(name, real, *operands)
    expect(isinstance(op, ast.operator | ast.USub), _UNUSUAL)
    return real(*operands)


def _value(node: ast.AST, frame: Table, quoted: dict[str, str]) -> Any:
    def of(part: ast.AST) -> Any:
        return _value(part, frame, quoted)

    match node:
        case ast.Constant(value=number) if type(number) in (int, float):
            return number
        case ast.Name(id=name):
            series = get_item(frame, quoted.get(name, name))
            dtype = series.columns[0].dtype
            expect(dtype in (BOOL, INT64, FLOAT64), f"gives `eval` a column of {dtype}")
            return series
        case ast.UnaryOp(op=op, operand=operand):
            return _operated(op, of(operand))
        case ast.BinOp(left=left, op=op, right=right):
            return _operated(op, of(left), of(right))
        case ast.BoolOp(op=op, values=parts):
            return reduce(lambda a, b: _operated(op, a, b), map(of, parts))
        case ast.Compare(left=left, ops=ops, comparators=others):
            sides = list(map(of, [left, *others]))
            tests = map(_operated, ops, sides, sides[1:])
            return reduce(lambda a, b: _operated(ast.And(), a, b), tests)
        case ast.Call(func=ast.Name(id=name), args=[argument], keywords=[]) if name in _FUNCTIONS:
            expect(isinstance(x := of(argument), Table), _UNUSUAL)
            return tables.ufunc(getattr(np, name).__name__, getattr(np, name), x)
    refuse(_UNUSUAL)


def _parsed(line: str) -> tuple[ast.stmt, dict[str, str]]:
    """Also returns the labels between backticks, by the names that stand for them."""
    expect(not re.search(f"[@#;]|{_QUOTED}", line), _UNUSUAL)
    pieces = line.split("`")
    quoted = {f"{_QUOTED}{i}": pieces[i] for i in range(1, len(pieces), 2)}
    pieces[1::2] = quoted
    # pandas gives `&` and `|` the precedence of `and` and `or`.
    text = "".join(pieces).replace("&", " and ").replace("|", " or ")
    return ast.parse(text.strip()).body[0], quoted


def evaluate(frame: Table, expr: str, *, inplace: bool = False, engine: Any = None) -> Any:
    # numexpr, which pandas prefers, reorders arithmetic and has other dtypes.
    is_python = engine == "python" or (engine is None and not sys.modules.get("numexpr"))
    expect(is_python, 'lets numexpr compute its `eval`; pass `engine="python"`')
    spellings = {str(label).replace(" ", "_") for label in frame.labels or ()}
    expect(len(spellings) == len(frame.columns), "has names that `eval` may confuse")
    lines = [_parsed(line) for line in expr.splitlines() if line.strip()]
    result = frame.with_columns(frame.columns)
    for statement, quoted in lines:
        match statement:
            case ast.Assign(targets=[ast.Name(id=label)], value=node) if label not in quoted:
                set_item(result, label, _value(node, result, quoted))
            case ast.Expr(value=node) if len(lines) == 1 and not isinstance(node, ast.Name):
                expect(isinstance(value := _value(node, frame, quoted), Table), _UNUSUAL)
                result = value
            case _:
                refuse(_UNUSUAL)
    real = frame.example().eval(expr, engine="python")
    dtypes = [column.dtype for column in result.columns]
    expect(tables.dtypes_of(real) == dtypes, "gets unusual dtypes of `eval`")
    result.labels = tables.labels_of(real)
    if not inplace:
        return result
    expect_own_frame(frame)
    expect(result.is_frame, _UNUSUAL)
    # Some releases of pandas write into the memory of a column that is already there.
    is_added = result.columns[: len(frame.columns)] == frame.columns
    expect(is_added, "lets `eval` overwrite a column in place")
    frame.columns, frame.labels = result.columns, result.labels
    return None
