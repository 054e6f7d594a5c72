"""The instruction for symmetric trees. kernels/rows/FORMAT.md lists what it takes."""

from typing import Any

import numpy as np

from ortcy._compile.instructions import Kind, Opcode, Step
from ortcy._dtypes import Array
from ortcy._ir.binned import BinnedTrees


def _in_words(entries: Array) -> Array:
    data = entries.tobytes()
    return np.frombuffer(data + bytes(-len(data) % 8), "<i8")


def symmetric_step(trees: BinnedTrees, operands: Array) -> Step:
    parts: list[Any] = [[len(trees.rankings)]]
    parts += [(x.column, x.nan_is_above, len(x.borders)) for x in trees.rankings]
    parts += [[len(trees.equalities)], *trees.equalities, [len(trees.combinations)]]
    for columns, tests, keys, entries in trees.combinations:
        head = [len(columns), *columns, len(tests), *(x for test in tests for x in test)]
        parts += [[*head, len(entries), len(keys)], keys, _in_words(entries)]
    parts += [[len(trees.depths)], trees.depths, trees.tests.ravel()]
    step = Step(Opcode.SYMMETRIC, Kind.DOUBLE, 0, operands, trees.values.shape[1])
    step.integers = np.concatenate(parts, dtype=np.int64)
    step.numbers = [*(ranking.borders for ranking in trees.rankings), trees.values]
    return step
