"""Each rule for sparse values, against numpy on the dense counts."""

import numpy as np
import pyarrow as pa
import pytest
from built_programs import Built
from sklearn.feature_extraction.text import CountVectorizer
from text_models import ODD_TEXTS, column, random_texts

import ortcy
from ortcy._compile.instructions import Kind, Opcode
from ortcy._compile.lowering import Lowering
from ortcy._importers.steps import Steps
from ortcy._ir.ops import TEXT
from ortcy._ir.value import Value
from ortcy._run.direct import RowRefused

TEXTS = ["cat dog on sat the", *random_texts(70), *ODD_TEXTS]
VECTORIZER = CountVectorizer(vocabulary=["cat", "dog", "on", "sat", "the"]).fit(TEXTS)
COUNTS = VECTORIZER.transform(TEXTS).toarray().astype(float)
STEPS = np.arange(5.0)


def counts():
    program, _ = Steps([VECTORIZER], gives_features=True).to_program()
    (value,) = (x for x in program.values() if x.op == "counts")
    return Value("counts", Value("input", name="X", dtype=TEXT, width=1), **value.attributes)


def compiled(result, checks=()):
    """Returns a session, and whether it had to make columns of a sparse value."""
    built = Built(Kind.CODE, 1)
    lowering = Lowering(built.builder, {})
    lowering.run([result, *checks])
    is_expanded = any(step.opcode == Opcode.EXPAND for step in built.builder.steps)
    return built.session(lowering.columns(result), lowering.checks), is_expanded


def total(x):
    return x.sum() if isinstance(x, Value) else x.sum(axis=1, keepdims=True)


def largest(x):
    return x.max() if isinstance(x, Value) else x.max(axis=1, keepdims=True)


def beside_total(x):
    return np.hstack([x, total(x), -x])


SPARSE = {
    "by_column": lambda x: x * STEPS + STEPS,
    "by_row": lambda x: x / (total(x) + 1),
    "choice_by_row": lambda x: np.where(total(x) > 3, x, -x),
    "logic": lambda x: np.where((x > 0) & ~(x > 2), np.log1p(x), np.nan),
    "maximum_keeps_nan": lambda x: np.maximum(x, np.log(x - 1)),
    "largest_of_a_full_row": lambda x: largest(-x),
    "largest_of_parts": lambda x: largest(beside_total(x) - 1),
    "sum_of_parts": lambda x: total(beside_total(x) * np.arange(11)),
    "order": lambda x: beside_total(x)[:, [9, 5, 5, 0, 3, 3, 1]],
    "product_of_parts": lambda x: beside_total(x) @ np.arange(11.0 * 37).reshape(11, 37),
    "floats": lambda x: (x / 3).astype(np.float32) * 3,
}
EXPANDED = {
    "shift_by_row": lambda x: x - total(x),
    "other_entries": lambda x: x[:, [0, 1]] + x[:, [2, 3]],
    "broadcast": lambda x: x[:, [0]] * STEPS,
    "sum_of_absent": lambda x: total(x + 1),
    "product_of_absent": lambda x: (x + 1) @ np.eye(5),
    "shuffle": lambda x: x[:, [1, 0] * 70],
    "integers": lambda x: (x / 2).astype(np.int64),
}


@pytest.mark.parametrize("name", [*SPARSE, *EXPANDED])
def test_rule(name, isa):
    function = (SPARSE | EXPANDED)[name]
    session, is_expanded = compiled(function(counts()))
    with np.errstate(all="ignore"):
        expected = function(COUNTS)
    np.testing.assert_allclose(session.run_1_1(column(TEXTS)), expected, rtol=1e-14)
    np.testing.assert_allclose(session.run_1_1(column(TEXTS[:1])), expected[:1], rtol=1e-14)
    assert is_expanded == (name in EXPANDED)


@pytest.mark.parametrize(
    "tested",
    [
        lambda x: [x != 3],
        lambda x: [1 / (x - 3) + 1 / 3],
        lambda x: [total(1 / (x - 3) + 1 / 3), 1 / (x - 3)],
    ],
    ids=["boolean", "finite", "suspects"],
)
def test_a_check_of_sparse_values(tested):
    x = counts()
    check = Value("require", *tested(x), columns=np.full(5, 7), reason="thrice")
    session, _ = compiled(total(x), [check])
    row = np.flatnonzero((COUNTS == 3).any(axis=1))[0]
    assert session.run_1_1(column(TEXTS[:row])).shape == (row, 1)
    with pytest.raises(ortcy.OrtError, match=f"row {row}, column 7: thrice"):
        session.run_1_1(column(TEXTS))


def test_a_text_that_is_not_utf8_is_refused():
    texts = pa.array([b"cat"] * 40 + [b"caf\xe9"]).view(pa.string())
    served = ortcy.Predictor(VECTORIZER)._model.compiled.served
    with pytest.raises(RowRefused, match="not valid UTF-8") as caught:
        served.run_directly(pa.table({"text": texts}), [0])
    assert caught.value.row == 40
