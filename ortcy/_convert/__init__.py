"""Imports trained models as ONNX. Private: users call `ortcy.convert`."""

import os
from typing import Any

from onnx import ModelProto

from ortcy._convert.answers import build_model
from ortcy._convert.booster import Booster
from ortcy._convert.data import Data
from ortcy._convert.documents import reading
from ortcy._convert.inputs import Inputs
from ortcy._convert.libraries import booster_in, booster_of, packages_of
from ortcy._convert.xgboost import XGBoostModel
from ortcy._load.native import HEAD_BYTES, native_format
from ortcy.errors import ModelError

_LARGEST_FILE = 2**31


def _content_of(path: str) -> bytes:
    with open(path, "rb") as file:
        if os.fstat(file.fileno()).st_size > _LARGEST_FILE:
            raise ModelError(f"{path} is over the limit of 2 GB")
        return file.read()


def _build(booster: Booster, sample: Any, missing: float | None) -> ModelProto:
    if missing is not None and not isinstance(booster, XGBoostModel):
        raise ModelError("only an XGBoost model takes the argument `missing`")
    inputs = Inputs(booster.feature_count, booster.feature_names, sample)
    return build_model(inputs, booster.answer(Data.own(inputs)), booster.library)


def import_model(model: Any, sample: Any = None, missing: float | None = None) -> ModelProto:
    name = "the model"
    if isinstance(model, str | os.PathLike):
        name = os.fsdecode(model)
        model = _content_of(name)
    if isinstance(model, bytes | bytearray | memoryview):
        content = bytes(model)
        kind = native_format(content[:HEAD_BYTES], name)
        with reading(name):
            return _build(booster_in(content, kind, missing), sample, missing)
    with reading(f"this {type(model).__name__}"):
        if booster := booster_of(model, missing):
            return _build(booster, sample, missing)
        if "sklearn" in packages_of(model):
            from ortcy._convert.sklearn import import_estimator

            if missing is not None:
                raise ModelError("only an XGBoost model takes the argument `missing`")
            return import_estimator(model, sample)
    raise TypeError(
        "convert takes a model of XGBoost, LightGBM, CatBoost or scikit-learn, or the path of a "
        f"booster's file, not {type(model).__name__}"
    )
