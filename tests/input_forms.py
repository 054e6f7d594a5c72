"""The same values in the many forms in which callers hold them, chosen at random."""

from itertools import pairwise

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import scipy.sparse

from ortcy import OrtError

NUMBER_TYPES = ["f4", "f8", "i8", "i4", "i2", "i1", "u1", "u2", "u4", "u8", "?", "f2"]


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def numbers(rng, shape, dtype=None, faults=0.0):
    """With probability `faults`, one value is too large for 32 bits, or no whole number."""
    dtype = np.dtype(dtype or pick(rng, NUMBER_TYPES[: pick(rng, [2, 4, 12])]))
    values = rng.choice([0, 0, 0, 1, 2, 3, 31, 32, 33, 100], shape).astype(dtype)
    if dtype.kind in "if":
        values[rng.random(shape) < 0.2] *= -1
    if dtype.itemsize == 8 and rng.random() < faults:
        odd = pick(rng, [1e39, np.inf, np.nan, 0.1]) if dtype.kind == "f" else 2**40
        values.flat[rng.integers(values.size)] = odd
    return values


def array_form(rng, x):
    """`x` in some layout."""
    return pick(
        rng,
        [
            lambda: x,
            lambda: np.asfortranarray(x),
            lambda: x.repeat(2, 0)[::2],
            lambda: x.repeat(3, -1)[..., ::3],
            lambda: x[::-1].copy()[::-1],
            lambda: x[..., ::-1].copy()[..., ::-1],
            lambda: x.astype(x.dtype.newbyteorder()),
            lambda: x.ravel() if 1 in x.shape else x,
            x.tolist,
        ],
    )()


def sparse_form(rng, x):
    x = x.astype("f4") if x.dtype == "f2" else x
    matrix = scipy.sparse.csr_array(x)
    if rng.random() < 0.3:
        matrix.indices, matrix.indptr = matrix.indices.astype("i8"), matrix.indptr.astype("i8")
    if rng.random() < 0.3:  # each row backwards, and each entry followed by a zero in its place
        order = np.lexsort((-matrix.indices, np.repeat(np.arange(len(x)), np.diff(matrix.indptr))))
        data = np.stack([matrix.data[order], np.zeros_like(matrix.data)], 1).ravel()
        parts = data, matrix.indices[order].repeat(2), 2 * matrix.indptr
        return scipy.sparse.csr_array(parts, shape=x.shape)
    return matrix.asformat(pick(rng, ["csr", "csr", "csc", "coo", "lil"]))


def _arrow_column(rng, values, nulls):
    kind = None
    if values.dtype == object:
        kind = pick(rng, [pa.string(), pa.large_string(), pa.string_view()])
    encodes = values.dtype == object and kind != pa.string_view() and rng.random() < 0.4

    def chunk(begin, end):  # a slice, which starts in the middle of a byte of bits
        padded = [np.concatenate([a[:1].repeat(3), a[begin:end]]) for a in (values, nulls)]
        array = pa.array(padded[0], kind, mask=padded[1])
        return (array.dictionary_encode() if encodes else array)[3:]

    cuts = [0, *np.sort(rng.integers(len(values) + 1, size=rng.integers(3))), len(values)]
    return pa.chunked_array([chunk(*ends) for ends in pairwise(cuts)])


def _pandas_column(rng, values, nulls):
    if values.dtype == object:
        kind = pick(rng, [object, "string[python]", "string[pyarrow]", "category", "objects"])
        column = pd.Series(np.where(nulls, None, values), dtype=object)
        if kind == "objects":
            categories = pd.Index(sorted({*values, "unused"}), object)
            return column.astype(pd.CategoricalDtype(categories))
        return column.astype(kind)
    if values.dtype != "f2" and rng.random() < 0.15:
        return pd.arrays.ArrowExtensionArray(_arrow_column(rng, values, nulls))
    if values.dtype != "f2" and (nulls.any() or rng.random() < 0.1):
        column = pd.array(values, copy=True)
        column[nulls] = pd.NA
        return column
    return values


def frame_form(rng, columns, null_share=0.0):
    """A frame of any library, and which cells of each column it holds as nulls."""
    nulls = {
        name: rng.random(len(values)) < (0.2 if rng.random() < null_share else 0)
        for name, values in columns.items()
    }
    columns = {name: a.astype("f4") if a.dtype == "f2" else a for name, a in columns.items()}
    library = pick(rng, ["pandas", "pandas", "table", "batch", "polars"])
    make = _pandas_column if library == "pandas" else _arrow_column
    made = {name: make(rng, values, nulls[name]) for name, values in columns.items()}
    if library == "pandas":
        return pd.DataFrame(made, copy=bool(rng.integers(2))), nulls
    if library == "batch":
        return pa.record_batch({name: c.combine_chunks() for name, c in made.items()}), nulls
    table = pa.table(made)
    return (pl.from_arrow(table, rechunk=False) if library == "polars" else table), nulls


def answers_on_both_paths(session, inputs):
    """The outputs, or the error's text. OrtValues always come from the executor."""

    def outcome(run):
        try:
            return run()
        except OrtError as error:
            return f"{type(error).__name__}: {error}"

    direct = outcome(lambda: session.run(inputs))
    executed = outcome(lambda: [v.to_python() for v in session.run_with_ort_values(inputs)])
    if isinstance(direct, str) or isinstance(executed, str):
        assert direct == executed
    else:
        for pair in zip(direct, executed, strict=True):
            np.testing.assert_array_equal(*pair, strict=True)
    return direct
