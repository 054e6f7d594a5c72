"""SimpleImputer and MissingIndicator, on numbers and on text."""

from dataclasses import replace
from typing import Any

import numpy as np

from ortcy._convert.data import ALWAYS_FLOAT32, Data, side_by_side
from ortcy._convert.inputs import gaps_in
from ortcy._convert.net import DOUBLE, FLOAT, STRING, Tensor, concat
from ortcy._convert.sklearn.registry import transformer
from ortcy._values.casts import is_missing


def means_missing(value: Any) -> bool:
    return bool(is_missing(value) or value != value)


def _gaps(x: Tensor, marker: Any) -> Tensor:
    if means_missing(marker):
        return gaps_in(x)
    return (
        x.positions([marker]).apply("Equal", 0) if x.element == STRING else x.apply("Equal", marker)
    )


def _indicators(data: Data, places: Any, marker: Any, is_text: Any) -> Data:
    def gaps(place: int) -> Tensor:
        column = data.select(place)
        if column.is_own and means_missing(marker) and not is_text[place]:
            return data.inputs.gaps(int(data.origins[place]))
        return _gaps(column.tensor(STRING if is_text[place] else DOUBLE), marker)

    columns = [gaps(place).cast(FLOAT) for place in places]
    origins = data.origins[places]
    return data.of(concat(columns), ALWAYS_FLOAT32, origin=origins, is_tame=True)


@transformer("MissingIndicator")
def _indicator(step: Any, data: Data) -> Data:
    is_text = np.full(data.width, isinstance(step.missing_values, str))
    if not len(step.features_):
        return data.select([])
    return _indicators(data, step.features_, step.missing_values, is_text)


@transformer("SimpleImputer")
def _imputer(step: Any, data: Data) -> Data:
    fills, marker = step.statistics_, step.missing_values
    is_text = np.array([isinstance(fill, str) for fill in fills])
    # To an imputer of NaN, None is a value, and it may be the most frequent.
    is_idle = np.array([fill is None for fill in fills])
    is_kept = np.array([step.keep_empty_features or not means_missing(fill) for fill in fills])
    data.saw(step._fit_dtype)

    def filled(places: Any) -> Data:
        own = data.select(places)
        if is_text[places[0]]:
            texts = own.tensor(STRING)
            result = texts.replaced(_gaps(texts, marker), fills[places])
        else:
            numbers = fills[places].astype(getattr(step, "_fill_dtype", float)).astype(float)
            result = own.computed(lambda x: x.replaced(_gaps(x, marker), numbers))
        if not means_missing(marker):
            return own.mapped(result)
        kept = {name: own.columns[name] for name in ("is_verbatim", "is_tame")}
        return own.mapped(result, is_filled=True, **kept)

    # Texts go one by one, for a constant text may also have been given to a column of numbers.
    groups = [np.flatnonzero(is_kept & ~is_text & ~is_idle), *np.argwhere(is_text)]
    pieces = [filled(places) for places in groups if len(places)]
    groups.append(np.flatnonzero(is_idle))
    pieces.append(data.select(groups[-1]))
    result = side_by_side(pieces).select(np.argsort(np.concatenate(groups)))
    if step.add_indicator and len(places := step.indicator_.features_):
        result = side_by_side([result, _indicators(data, places, marker, is_text)])
    return replace(result, is_sparse=data.is_sparse)
