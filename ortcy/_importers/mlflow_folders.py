"""Finds the model's own file in a folder that MLflow wrote."""

import os
from importlib import import_module
from typing import Any

from ortcy.errors import ModelError

# For each flavor, the key that names its file.
_FILE_KEYS = {
    **dict.fromkeys(("ortcy", "xgboost", "lightgbm", "catboost", "onnx"), "data"),
    "sklearn": "pickled_model",
}


def model_file(model: Any) -> Any:
    """Returns the path of the file if `model` is such a folder, and otherwise `model` itself."""
    if not isinstance(model, str | os.PathLike):
        return model
    folder = os.fsdecode(model)
    if not os.path.isfile(manifest := os.path.join(folder, "MLmodel")):
        return model
    try:
        yaml = import_module("yaml")
    except ImportError:
        raise ModelError(f"{folder} is MLflow's, and needs PyYAML; install it with pip") from None
    with open(manifest, "rb") as file:
        try:
            flavors = dict(yaml.safe_load(file)["flavors"])
            for flavor, key in _FILE_KEYS.items():
                if flavor in flavors:
                    return os.path.join(folder, flavors[flavor][key])
        except (yaml.YAMLError, LookupError, TypeError, ValueError):
            raise ModelError(f"{manifest} is damaged; save or download the model again") from None
    raise ModelError(
        f"{folder} has the flavors {list(flavors)!r:.200}, and ortcy reads {list(_FILE_KEYS)}; "
        "load the model with MLflow, and pass the object to ortcy.Predictor"
    )
