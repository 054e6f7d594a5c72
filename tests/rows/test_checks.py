"""A check refuses the batch's first faulty row, and says which column is to blame."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from built_programs import Built
from stock import stock_session_with_kernels

import ortcy
from ortcy._compile import categories, models
from ortcy._compile.instructions import Kind
from ortcy._ir.ops import Function


def refusal_of(predict, data):
    with pytest.raises(ortcy.InputError) as caught:
        predict(data)
    return caught.value.row, caught.value.column, caught.value.reason


def logarithms():
    """Tests the sum of the logarithms, and suspects each of them."""
    built = Built(Kind.DOUBLE, 3)
    logs = built.builder.map(Function.Log, built.x)
    total = built.builder.reduce(Function.Add, logs[None])
    return built, total, [built.builder.require(total, logs, [0, 1, -1], "it is not finite", True)]


@pytest.mark.parametrize("threads", [1, 4])
def test_the_first_refused_row_is_named(threads):
    built, total, checks = logarithms()
    predict = built.predict(total, checks, intra_op_num_threads=threads)
    x = np.full((20_000, 3), 2.0)
    np.testing.assert_allclose(predict(x), np.log(8))
    x[5_000:, 0] = x[4_999, 1:] = -1
    assert refusal_of(predict, x) == (4_999, "x1", "it is not finite")
    assert refusal_of(predict, x[-1:]) == (0, "x0", "it is not finite")
    assert refusal_of(predict, [[1, 1, 1], [1, 1, 0]]) == (1, None, "it is not finite")


def test_the_executor_says_the_same_in_words():
    built, total, checks = logarithms()
    x = np.ones((2_000, 3))
    x[1_500:, 1] = 0
    with pytest.raises(Exception, match=r"INVALID_ARGUMENT.*row 1500, column 1: it is not finite"):
        stock_session_with_kernels(built.model(total, checks)).run(None, {"X": x})
    with pytest.raises(ortcy.OrtError, match="row 1500, column 1: it is not finite"):
        built.session(total, checks).run_1_1(x)


def test_an_earlier_row_goes_before_an_earlier_check():
    built = Built(Kind.FLOAT, 2)
    is_positive = built.builder.map(Function.Less, 0, built.x)
    checks = [
        built.builder.require(is_positive[[j]], None, [j], f"test {j}", False) for j in (0, 1)
    ]
    predict = built.predict(built.x, checks)
    assert refusal_of(predict, [[1, 1], [1, -1], [-1, 1]]) == (1, "x1", "test 1")
    assert refusal_of(predict, [[1, 1], [-1, -1]]) == (1, "x0", "test 0")


def as_frame(x):
    return pd.DataFrame({f"x{j}": column for j, column in enumerate(x.T)})


@pytest.mark.parametrize("form", [np.array, np.asfortranarray, as_frame, scipy.sparse.csr_matrix])
@pytest.mark.parametrize("tests_input", [False, True])
def test_an_input_that_a_product_reads_in_place_is_blamed(form, tests_input):
    built = Built(Kind.DOUBLE, 50)
    total = models.product(built.builder, built.x, np.ones((50, 1)))
    tested, suspects = (built.x, None) if tests_input else (total, built.x)
    check = built.builder.require(tested, suspects, np.arange(50), "it is infinite", True)
    predict, x = built.predict(total, [check]), np.eye(900, 50)
    assert predict(form(x)).sum() == 50
    x[777, [48, 49]] = np.inf
    assert refusal_of(predict, form(x)) == (777, "x48", "it is infinite")


def test_tables_are_tested_once_for_each_code():
    built = Built(Kind.DOUBLE, 1)
    builder = built.builder
    (index,) = categories.find(builder, built.x, {float(key): key for key in range(40)}, False)
    one_hot = builder.cast(categories.one_hot(builder, index, 40), Kind.DOUBLE)
    assert builder.require(one_hot, None, np.zeros(40), "never", True) is None
    odds = builder.map(Function.Div, 1e300, builder.map(Function.Sub, 1, one_hot[:30]))
    check = builder.require(odds, None, np.zeros(30), "it is a rare one", True)
    assert len(check.operands) == 1
    predict = built.predict(built.x, [check])
    assert refusal_of(predict, [[35], [99], [29]]) == (2, "x0", "it is a rare one")
