"""Chooses the importer for a library's object, or for its file."""

import os
from typing import Any

from ortcy._importers.answers import build_program
from ortcy._importers.boosters import booster_in, booster_of, packages_of
from ortcy._importers.boosters.base import Booster
from ortcy._importers.boosters.documents import reading
from ortcy._importers.boosters.xgboost import XGBoostModel
from ortcy._importers.data import Data
from ortcy._importers.files import HEAD_BYTES, native_format
from ortcy._importers.inputs import Inputs
from ortcy._ir.program import Program
from ortcy.errors import ModelError

_LARGEST_FILE = 2**31
_ONLY_XGBOOST = "only an XGBoost model takes the argument `missing`"


def _content_of(path: str) -> bytes:
    with open(path, "rb") as file:
        if os.fstat(file.fileno()).st_size > _LARGEST_FILE:
            raise ModelError(f"{path} is over the limit of 2 GB")
        return file.read()


def _import_booster(
    booster: Booster, sample: Any, missing: float | None, as_object: bool
) -> Program:
    if missing is not None and not isinstance(booster, XGBoostModel):
        raise ModelError(_ONLY_XGBOOST)
    inputs = Inputs(booster.feature_count, booster.feature_names, sample)
    return build_program(inputs, booster.answer(Data.of_user(inputs)), booster.library, as_object)


def import_model(
    model: Any, sample: Any = None, missing: float | None = None, *, as_object: bool = False
) -> Program:
    """Reads a fitted model, or the path or the bytes of a booster's file.

    With `as_object`, a bare booster's `predict` answers as that object's does. A file has no
    methods, and always follows scikit-learn's conventions.
    """
    name = "the model"
    if isinstance(model, str | os.PathLike):
        name = os.fsdecode(model)
        model = _content_of(name)
    if isinstance(model, bytes | bytearray | memoryview):
        content = bytes(model)
        kind = native_format(content[:HEAD_BYTES], name)
        with reading(name):
            return _import_booster(booster_in(content, kind, missing), sample, missing, False)
    with reading(f"this {type(model).__name__}"):
        if booster := booster_of(model, missing):
            return _import_booster(booster, sample, missing, as_object)
        if "sklearn" in packages_of(model):
            from ortcy._importers.sklearn import import_estimator

            if missing is not None:
                raise ModelError(_ONLY_XGBOOST)
            return import_estimator(model, sample)
    raise TypeError(
        "convert takes a model of XGBoost, LightGBM, CatBoost or scikit-learn, or the path of a "
        f"booster's file, not {type(model).__name__}"
    )
