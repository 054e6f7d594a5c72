"""Transformers of categories. Each is asked itself what it makes of every category."""

import warnings
from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np

from ortcy._convert.data import ALWAYS_FLOAT32, Data, precision_of, side_by_side
from ortcy._convert.net import DOUBLE, FLOAT, STRING, Tensor
from ortcy._convert.sklearn.imputers import means_missing
from ortcy._convert.sklearn.registry import transformer
from ortcy._convert.ties import leaning
from ortcy._convert.trees import intervals
from ortcy._dtypes import Array
from ortcy._ir.description import OTHER_TEXT
from ortcy.errors import ModelError


def _answers(encoder: Any, probes: list[list[Any]]) -> Any:
    """What `encoder` gives for a table with these columns. The short ones are repeated."""
    from sklearn import config_context

    bare = copy(encoder)
    vars(bare).update(sparse_output=True, _sklearn_output_config={})
    vars(bare).pop("feature_names_in_", None)
    table = np.empty((max(map(len, probes)), len(probes)), object)
    for column, values in zip(table.T, probes, strict=True):
        column[:] = np.resize(np.array(values, object), len(column))
    with warnings.catch_warnings(), config_context(transform_output="default"):
        warnings.simplefilter("ignore")  # of unknown categories
        return bare.transform(table)


def _source(data: Data, index: int, names: list[Any], has_gap: bool) -> Data:
    """An encoder's categories tell where the imputer before it did nothing in training."""
    if data.columns["error"][index]:
        raise ModelError(
            f"the categories of {data.label(index)} are results that ortcy matches only to "
            "rounding, as of a logarithm; encode the column before that step, or bin it"
        )
    if data.element(index) == STRING and names and not isinstance(names[0], str):
        data.inputs.withdraw_text(int(data.origins[index]))
        return data.unfilled(index)
    # An imputer of NaN lets None pass, and so the nulls of polars and Arrow.
    return data.unfilled(index) if has_gap else data.select(index)


def _encoded(encoder: Any, data: Data, widths: list[int]) -> Iterator[tuple[Tensor, Any]]:
    """For each column: its positions, and a table with the encoder's row for each position.

    The table ends early where the encoder refuses unseen categories.
    """
    refuses = getattr(encoder, "handle_unknown", "") == "error"
    known, probes, sources = [], [], []
    for index, categories in enumerate(encoder.categories_):
        gaps = [name for name in categories.tolist() if means_missing(name)]
        if len(gaps) > 1:
            raise ModelError(
                f"{data.label(index)} had both None and NaN in training, and its encoder tells "
                "them apart, which ortcy does not; use one of them"
            )
        known.append(names := [name for name in categories.tolist() if not means_missing(name)])
        unseen = OTHER_TEXT if not names or isinstance(names[0], str) else -np.pi * 1e30
        probes.append(names + gaps + [unseen] * (0 if refuses else 3 - len(gaps)))
        sources.append(_source(data, index, names, bool(gaps)))
        if refuses and not gaps:
            sources[index].refuse_missing()
    answers, ends = _answers(encoder, probes), np.cumsum(widths)
    for index, (names, own) in enumerate(zip(known, probes, strict=True)):
        table = answers[: len(own), ends[index] - widths[index] : ends[index]]
        yield sources[index].positions(0, names, refuses_unseen=refuses), table


@transformer("OneHotEncoder")
def _one_hot(step: Any, data: Data) -> Data:
    pieces = [data.select([])]
    precision = ALWAYS_FLOAT32 if np.can_cast(step.dtype, np.float32) else None
    for index, (positions, table) in enumerate(_encoded(step, data, step._n_features_outs)):
        if width := table.shape[1]:
            hot = np.asarray(table @ np.arange(1, width + 1)).astype(np.int64) - 1
            columns = positions.pick(hot).one_hot(width)
            pieces.append(data.select(index).of(columns, precision, is_tame=True))
    return replace(side_by_side(pieces), is_sparse=step.sparse_output)


@transformer("OrdinalEncoder TargetEncoder")
def _by_table(step: Any, data: Data) -> Data:
    width = len(step.classes_) if getattr(step, "target_type_", "") == "multiclass" else 1
    precision, pieces = precision_of(getattr(step, "dtype", float)), []
    for index, (positions, table) in enumerate(_encoded(step, data, [width] * data.width)):
        is_filled = not np.isnan(table).any()
        columns = positions.pick(table.astype(np.float64))
        pieces.append(data.select(index).of(columns, precision, is_filled=is_filled))
    return side_by_side(pieces)


@transformer("KBinsDiscretizer")
def _bins(step: Any, data: Data) -> Data:
    edges: list[Array] = [own[1:-1] for own in step.bin_edges_]
    data = leaning(data, 1, edges)
    data.refuse_missing()
    if step.dtype is not None:
        x, precision = data.tensor(FLOAT if step.dtype == np.float32 else DOUBLE), None
    else:
        x, precision = data.computed(lambda x: x), data.precision
    bins = intervals(x.refusing(data.tensor(FLOAT)), edges)
    if step.encode == "ordinal":
        return data.of(bins, precision, origin=data.origins)
    bins = bins.positions(range(max(map(len, edges)) + 1))  # faster than a cast to integers
    pieces = [
        data.select(index).of(bins.take(index).one_hot(len(own) + 1), precision, is_tame=True)
        for index, own in enumerate(edges)
    ]
    return replace(side_by_side(pieces), is_sparse=step.encode == "onehot")
