"""Hashes of any column, against the operator CityHash on the same texts."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from built_programs import Built, hashes_of
from stock import stock_session_with_kernels

from ortcy._compile import categories
from ortcy._compile.instructions import Kind
from ortcy._ir.ops import Function


def test_integers_are_hashed_by_their_digits():
    built = Built(Kind.INTEGER, 1)
    builder = built.builder
    table = categories.find(builder, built.x, {7: 123}, False)
    columns = np.r_[built.x, table, builder.constants([-5], Kind.INTEGER)]
    session = built.session(categories.hashes(builder, columns, False))
    x = [0, 7, -(2**63), 2**63 - 1]
    digits = [[str(value), "123" if value == 7 else "-1", "-5"] for value in x]
    assert (session.run_1_1(np.array(x)[:, None]) == hashes_of(digits)).all()


FORMS = {
    "objects": lambda texts: texts,
    "arrow": lambda texts: pa.table({"a": texts[:, 0], "b": texts[:, 1]}),
    "dictionary": lambda texts: pd.DataFrame(texts, dtype="category"),
}


@pytest.mark.parametrize("rows", [1, 3, 40_000])
@pytest.mark.parametrize("form", FORMS)
def test_text_is_filled_hashed_and_encoded(form, rows):
    built = Built(Kind.CODE, 2)
    builder = built.builder
    gap, fill, red = builder.word_numbers([b"?", b"missing", b"red"]).tolist()
    is_gap = builder.map(Function.Equal, categories.find(builder, built.x, {gap: 0}, True), 0)
    filled = builder.map(Function.Where, is_gap, fill, built.x)
    strings = np.r_[filled, built.x[:1], builder.constants([red], Kind.INTEGER)]
    is_red = categories.find(builder, built.x[1:], {red: 1}, True)
    model = built.model(np.r_[categories.hashes(builder, strings, True), is_red])

    words = np.array(["?", "red", "", "café", "a rather long name of a category"], object)
    texts = np.random.default_rng(rows).choice(words, (rows, 2))
    hashed = np.c_[np.where(texts == "?", "missing", texts), texts[:, 0], ["red"] * rows]
    expected = np.c_[hashes_of(hashed), np.where(texts[:, 1] == "red", 1, -1)]
    assert (stock_session_with_kernels(model).run(None, {"X": texts})[0] == expected).all()
    session = built.session(np.r_[categories.hashes(builder, strings, True), is_red])
    assert (session.run_1_1(FORMS[form](texts)) == expected).all()
