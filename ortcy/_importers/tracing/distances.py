"""Distances from each row to some fixed points, by `cdist` or by broadcasting a third axis."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ortcy._importers.tracing import arrays, matrices, reductions, tables
from ortcy._importers.tracing.tables import Table
from ortcy._importers.tracing.trace import Intermediate, expect
from ortcy._ir.ops import FLOAT64

_MOST_CELLS = 4096
_MOST_CANCELLED = 1e6  # which leaves nine digits


class Cube(Intermediate):
    """Stands for an array of the shape (rows, points, columns), with a table for each point."""

    reason = "computes with an array of three dimensions"

    def __init__(self, parts: list[Table]) -> None:
        self._parts = parts

    @property
    def parts(self) -> list[Table]:
        expect(not any(part.is_stale for part in self._parts), tables.ALIASED)
        return self._parts

    def _reduced(self, name: str, axis: Any = None) -> Table:
        expect(axis in (2, -1), self.reason)
        return arrays.column_stack([reductions.along_rows(name, part, 1) for part in self.parts])

    def sum(self, axis: Any = None) -> Table:
        return self._reduced("sum", axis)


def adds_axis(array: Table, key: Any) -> bool:
    """Whether the key is `[:, None]` or `[:, None, :]`, on a matrix."""
    if array.is_pandas or array.ndim != 2 or type(key) is not tuple or len(key) not in (2, 3):
        return False
    return key[1] is None and all(map(tables.is_all_rows, key[::2]))


def apply(name: str, real: Any, *operands: Any) -> Any:
    """Applies a ufunc to one Cube and some constants."""
    if name == "matmul" and isinstance(operands[1], arrays.Stack):  # as in `weights @ stack`
        return matrices.dot(*operands)
    cubes = [x for x in operands if isinstance(x, Cube)]
    expect(len(cubes) == 1, Cube.reason)
    parts = cubes[0].parts

    def layers(x: Any) -> list[Any]:
        if isinstance(x, Cube):
            return parts
        if np.isscalar(x):
            return [x]
        expect(isinstance(x, np.ndarray) and x.shape[:-2] in ((), (1,)) and x.ndim, Cube.reason)
        return list(np.asarray(x).reshape(-1, x.shape[-1]))

    each = list(map(layers, operands))
    count = max(map(len, each))
    is_small = count * len(parts[0].columns) <= _MOST_CELLS
    expect(is_small and all(len(x) in (1, count) for x in each), Cube.reason)
    across = zip(*(x * (count // len(x)) for x in each), strict=True)
    return Cube([tables.ufunc(name, real, *arguments) for arguments in across])


def norm(array: Any, *, axis: Any = None, **options: Any) -> Table:
    if not isinstance(array, Cube):
        return arrays.norm(array, axis=axis, **options)
    expect(axis in (2, -1) and not options, Cube.reason)
    return arrays.column_stack([arrays.norm(part, axis=1) for part in array.parts])


def cdist(table: Table, points: Any, metric: str = "euclidean") -> Table:
    is_plain = isinstance(table, Table) and table.ndim == 2 and not isinstance(points, Table)
    expect(is_plain, "takes distances between the rows of the batch")
    expect(metric in ("euclidean", "sqeuclidean", "cityblock"), "takes an unusual distance")
    array, points = tables.as_array(table, FLOAT64), np.asarray(points, FLOAT64)
    expect(points.shape[1:] == (len(array.columns),), "has points of another width")
    size: Any = np.absolute if metric == "cityblock" else np.square
    differences = apply("subtract", np.subtract, Cube([array]), points)
    result: Table = apply(size.__name__, size, differences).sum(2)
    result = tables.ufunc("sqrt", np.sqrt, result) if metric == "euclidean" else result
    return tables.each_column(result, partial(replace, is_exact=False))  # scipy may fuse its sums


def rbf_kernel(array: Table, points: Any, gamma: Any) -> Table:
    """Expands the squares as scikit-learn does, which loses digits far from the origin."""
    is_plain = isinstance(points, np.ndarray) and points.dtype == FLOAT64 and points.ndim == 2
    expect(is_plain, "takes a kernel with something other than fixed points of float64")
    points = np.asarray(points)
    gamma, squares = 1 / points.shape[1] if gamma is None else gamma, (points**2).sum(axis=1)
    expect(0 <= gamma * squares.max() <= _MOST_CANCELLED, "takes a kernel that rounding spoils")
    own = reductions.along_rows("sum", tables.ufunc("square", np.square, array), 1)
    result = arrays.dot(array, -2 * points.T)
    for name, other in (
        ("add", arrays.column_stack([own])),
        ("add", squares),
        ("maximum", 0.0),
        ("multiply", -float(gamma)),
    ):
        result = tables.ufunc(name, getattr(np, name), result, other)
    return tables.ufunc("exp", np.exp, result)
