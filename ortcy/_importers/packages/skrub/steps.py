"""The steps that take a whole frame."""

from typing import Any

import numpy as np

from ortcy._importers.data import Data
from ortcy._importers.packages import imports
from ortcy._importers.packages.frames import Frame, changes_frame
from ortcy._importers.packages.skrub.columns import SINGLE_COLUMN
from ortcy._importers.sklearn.registry import plain_transform
from ortcy._importers.tracing.registered import is_registered
from ortcy._ir.value import Value
from ortcy.errors import ModelError

_OF_FREE_TEXT = (
    "GapEncoder",
    "MinHashEncoder",
    "SimilarityEncoder",
    "StringEncoder",
    "TextEncoder",
)


def _inputs_of(step: Any) -> list[str]:
    inner = getattr(step, "_wrapped_transformer", step)
    return list(inner.all_inputs_)


def _apply(step: Any, frame: Frame, inner: Any) -> None:
    result = frame.apply(inner, frame)
    frame.clear()
    frame.put(step.get_feature_names_out(), result)


@changes_frame("Cleaner TableVectorizer", lambda step: step._pipeline[0].feature_names_in_)
def _pipeline(step: Any, frame: Frame) -> None:
    _apply(step, frame, step._pipeline)


@changes_frame("ApplyToCols", _inputs_of)
def _wrapper(step: Any, frame: Frame) -> None:
    _apply(step, frame, step._wrapped_transformer)


@imports("transformer", "CheckInputDataFrame")
def _check(step: Any, data: Data) -> Data:
    if step.module_name_ != "pandas":
        raise ModelError("ortcy compiles skrub's steps only for pandas")
    return data


@changes_frame("ApplyToEachCol", _inputs_of)
def _each_column(step: Any, frame: Frame) -> None:
    results: list[Data] = []
    for name, column in frame.items():
        inner = step.transformers_.get(name)
        if inner is None or step.keep_original:
            results.append(column)
        if inner is not None:
            is_skrubs = type(inner).__module__.startswith("skrub.")
            kind = type(inner).__name__ if is_skrubs and not is_registered(inner) else ""
            if kind in _OF_FREE_TEXT:
                raise ModelError(f"ortcy has no importer for its {kind} of {name!r}")
            importer = SINGLE_COLUMN.get(kind)
            result = importer(inner, frame, name) if importer else frame.apply(inner, [name])
            results += map(result.select, range(result.width))
    frame.clear()
    frame.update(zip(step.all_outputs_, results, strict=True))


@changes_frame("ApplyToSubFrame", _inputs_of)
def _sub_frame(step: Any, frame: Frame) -> None:
    if step._columns:
        result = frame.apply(step.transformer_, step._columns)
        frame.drop(() if step.keep_original else step._columns)
        frame.put(step._transformed_output_names, result)


@imports("transformer", "DropCols SelectCols")
def _selector(step: Any, data: Data) -> Data:
    names = list(data.probe.columns if data.probe is not None else data.names)
    names = names or [data.inputs.names[origin] for origin in data.origins if data.is_raw]
    frame = Frame(data, names)
    frame.keep(step.kept_cols_ if type(step).__name__ == "DropCols" else step.columns_)
    data.inputs.traced.append(step)
    return frame.to_data()


@imports("transformer", "SquashingScaler")
def _squashing(step: Any, data: Data) -> Data:
    centers, scales = np.zeros(data.width), np.zeros(data.width)
    if step.robust_cols_.any():
        centers[step.robust_cols_] = step.robust_scaler_.center_
        scales[step.robust_cols_] = 1 / step.robust_scaler_.scale_.astype(float)
    if step.minmax_cols_.any():
        centers[step.minmax_cols_] = step.minmax_scaler_.median_
        scales[step.minmax_cols_] = step.minmax_scaler_.scale_

    def squashed(x: Value) -> Any:
        scaled, limit = (x - centers) * scales, step.max_absolute_value
        result = scaled / np.sqrt(1 + np.square(scaled / limit))
        return np.where(np.isinf(x), np.sign(x) * limit, result)

    return data.mapped(data.compute(squashed), plain_transform(step), is_exact=False)
