"""Finds a booster's importer: for an object by its class, and for a file by its content."""

import json
from typing import Any

from ortcy._importers.boosters.base import Booster
from ortcy.errors import ModelError

# Each importer is imported when it is needed, for a fresh process is to answer soon.


def packages_of(model: object) -> set[str]:
    return {kind.__module__.partition(".")[0] for kind in type(model).__mro__}


def _booster_in_json(document: Any, missing: float | None) -> Booster:
    document = document.get("Model", document)  # a snapshot has the settings of training too
    if "learner" in document:
        from ortcy._importers.boosters.xgboost import XGBoostModel

        return XGBoostModel(document, missing)
    if "features_info" in document:
        from ortcy._importers.boosters.catboost import CatBoostModel
        from ortcy._importers.boosters.catboost_json import read_json

        return CatBoostModel(read_json(document))
    if "boosters" in document:
        from ortcy._importers.boosters.lightgbm import LightGBMModel

        return LightGBMModel(document["boosters"])
    if "tree_info" in document:
        raise ModelError(
            "it is LightGBM's dump_model, which rounds some thresholds; "
            "save the model with save_model, which writes text"
        )
    raise ModelError(
        "it is JSON, but not what XGBoost's or CatBoost's save_model writes; "
        "LightGBM's save_model writes text, which ortcy reads"
    )


def booster_in(content: bytes, kind: str, missing: float | None) -> Booster:
    """Reads a file of the `kind` that `files.native_format` has found."""
    if kind == "LightGBM":
        from ortcy._importers.boosters.lightgbm import LightGBMModel

        return LightGBMModel([content.decode("utf-8-sig")])
    if kind == "cbm":
        from ortcy._importers.boosters.catboost import CatBoostModel
        from ortcy._importers.boosters.catboost_binary import read_binary

        return CatBoostModel(read_binary(content))
    if kind == "JSON":
        return _booster_in_json(json.loads(content), missing)
    if not kind:
        raise ModelError("it is not a model of XGBoost, LightGBM or CatBoost")
    from ortcy._importers.boosters import ubjson, xgboost_binary

    loads = ubjson.loads if kind == "UBJSON" else xgboost_binary.loads
    return _booster_in_json(loads(content), missing)


def booster_of(model: object, missing: float | None = None) -> Booster | None:
    """None for an object of any other library."""
    packages = packages_of(model)
    if "xgboost" in packages:
        from ortcy._importers.boosters.xgboost import XGBoostModel

        return XGBoostModel.of_object(model, missing)
    if "lightgbm" in packages:
        from ortcy._importers.boosters.lightgbm import LightGBMModel

        return LightGBMModel.of_object(model)
    if "catboost" in packages:
        from ortcy._importers.boosters.catboost import CatBoostModel

        return CatBoostModel.of_object(model)
    return None
