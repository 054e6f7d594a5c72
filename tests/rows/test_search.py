"""The search instruction, against numpy's searchsorted."""

import numpy as np
import pytest
from built_programs import Built

from ortcy._compile.instructions import Kind
from ortcy._ir.ops import Function


def expected(edges, x):
    columns = [np.searchsorted(part, x[:, j], "right") for j, part in enumerate(edges)]
    return np.transpose(columns)


@pytest.mark.parametrize("kind", [Kind.FLOAT, Kind.DOUBLE])
@pytest.mark.parametrize("most", [0, 5, 32, 33, 1000])
@pytest.mark.parametrize("width", [1, 21])
def test_it_counts_the_edges_up_to_each_value(kind, most, width):
    rng = np.random.default_rng(most)
    pool = np.r_[rng.normal(size=200), 0, -0.0, np.inf, -np.inf, np.nan].astype(kind.dtype)
    sizes = [most, *rng.integers(0, most + 1, width - 1)]
    edges = [np.sort(rng.choice(pool, size)) for size in sizes]
    x = rng.choice(pool, (701, width))
    built = Built(kind, width)
    order = rng.permutation(width)
    session = built.session(built.builder.search(built.x[order], edges))
    assert (session.run_1_1(x) == expected(edges, x[:, order])).all()
    for row in x[:40, None]:
        assert (session.run_1_1(row) == expected(edges, row[:, order])).all()


def test_constants_and_tables_are_searched_at_load():
    built, edges = Built(Kind.DOUBLE, 2), [np.array([0.5, 1.0])] * 3
    builder = built.builder
    table = builder.cast(builder.best(Function.Max, built.x[None]), Kind.DOUBLE)
    columns = np.r_[table, builder.constants([0.7], Kind.DOUBLE), built.x[:1]]
    session = built.session(builder.search(columns, edges))
    assert session.run_1_1(np.array([[0.6, 0], [-1, 3]])).tolist() == [[0, 1, 1], [2, 1, 0]]
