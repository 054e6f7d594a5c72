"""Finds a booster's importer: for an object by its class, and for a file by its content."""

import json

from ortcy._importers.boosters import ubjson
from ortcy._importers.boosters.base import Booster
from ortcy._importers.boosters.catboost import CatBoostModel
from ortcy._importers.boosters.lightgbm import LightGBMModel
from ortcy._importers.boosters.xgboost import XGBoostModel
from ortcy.errors import ModelError


def packages_of(model: object) -> set[str]:
    return {kind.__module__.partition(".")[0] for kind in type(model).__mro__}


def booster_in(content: bytes, kind: str, missing: float | None) -> Booster:
    if kind == "LightGBM":
        lines = [line.rstrip(b" \t") for line in content.splitlines()]
        return LightGBMModel(b"\n".join([*lines, b""]).decode("utf-8-sig"))
    if kind == "cbm":
        return CatBoostModel.of_binary(content)
    if not kind:
        raise ModelError("it is not a model of XGBoost, LightGBM or CatBoost")
    document = ubjson.loads(content) if kind == "UBJSON" else json.loads(content)
    if "learner" in document:
        return XGBoostModel(document, missing)
    if "features_info" in document:
        return CatBoostModel(document)
    raise ModelError(
        "it is JSON, but not what XGBoost's or CatBoost's save_model writes; "
        "LightGBM's save_model writes text, which ortcy reads"
    )


def booster_of(model: object, missing: float | None = None) -> Booster | None:
    """None for an object of any other library."""
    packages = packages_of(model)
    if "xgboost" in packages:
        return XGBoostModel.of_object(model, missing)
    if "lightgbm" in packages:
        return LightGBMModel.of_object(model)
    if "catboost" in packages:
        return CatBoostModel.of_object(model)
    return None
