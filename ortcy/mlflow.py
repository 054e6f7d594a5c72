"""MLflow's flavor `ortcy`, which holds the file of `Predictor.save`. It needs MLflow."""

import os
import sys
from pathlib import Path
from typing import Any

import yaml
from mlflow import artifacts, models, pyfunc

from ortcy import Predictor, __version__
from ortcy.errors import InputError

__all__ = ["load_model", "log_model", "save_model"]

_FILE = "model.onnx"


def save_model(
    predictor: Predictor,
    path: str | os.PathLike[str],
    *,
    signature: Any = None,
    mlflow_model: Any = None,
) -> None:
    """Writes a folder that `mlflow.pyfunc.load_model` and `ortcy.Predictor` open.

    Args:
        predictor: The model, all of whose steps must be compiled.
        path: A folder that is new or empty.
        signature: MLflow's ModelSignature. Declare the parameter `method` in it to let callers
            choose `predict_proba`.
        mlflow_model: The `mlflow.models.Model` to add the flavor to.

    Example:
        >>> ortcy.mlflow.save_model(ortcy.Predictor("model.onnx"), "churn")  # doctest: +SKIP
    """
    folder, content = Path(path), predictor._saved_form()
    folder.mkdir(parents=True, exist_ok=True)
    if any(folder.iterdir()):
        raise FileExistsError(f"{folder} is not empty; name a new folder")
    (folder / _FILE).write_bytes(content)
    python, requirement = ".".join(map(str, sys.version_info[:3])), f"ortcy=={__version__}"
    (folder / "requirements.txt").write_text(f"mlflow\n{requirement}\n")
    environment = {"python": python, "dependencies": ["-r requirements.txt"]}
    (folder / "python_env.yaml").write_text(yaml.safe_dump(environment))
    packages = [f"python={python}", "pip", {"pip": ["mlflow", requirement]}]
    environment = {"name": "ortcy", "channels": ["conda-forge"], "dependencies": packages}  # type: ignore[dict-item]
    (folder / "conda.yaml").write_text(yaml.safe_dump(environment))
    model = mlflow_model or models.Model()
    if signature is not None:
        model.signature = signature
    model.add_flavor("ortcy", data=_FILE, ortcy_version=__version__)
    pyfunc.add_to_model(
        model, __name__, data=_FILE, conda_env="conda.yaml", python_env="python_env.yaml"
    )
    model.save(str(folder / "MLmodel"))  # last, so that a folder with it is whole


def log_model(predictor: Predictor, name: str, **options: Any) -> Any:
    """Logs the model in MLflow's tracking store. It needs MLflow 3.

    Args:
        predictor: The model, all of whose steps must be compiled.
        name: The model's name in the store.
        **options: `signature`, and the options of `mlflow.models.Model.log`.

    Returns:
        MLflow's ModelInfo.

    Example:
        >>> ortcy.mlflow.log_model(ortcy.Predictor("model.onnx"), "churn")  # doctest: +SKIP
    """
    flavor = sys.modules[__name__]
    return models.Model.log(None, flavor, name=name, predictor=predictor, **options)


def load_model(model_uri: str, **options: Any) -> Predictor:
    """Opens a model that MLflow keeps, and returns its Predictor.

    Args:
        model_uri: A folder, or any of MLflow's URIs.
        **options: The options of `Predictor`.

    Example:
        >>> predictor = ortcy.mlflow.load_model("models:/churn/1")  # doctest: +SKIP
    """
    return Predictor(artifacts.download_artifacts(model_uri), **options)


class _PythonFunction:
    def __init__(self, predictor: Predictor) -> None:
        self._predictor = predictor

    def get_raw_model(self) -> Predictor:
        return self._predictor

    def predict(self, data: Any, params: dict[str, Any] | None = None) -> Any:
        methods = sorted(self._predictor._positions, key=lambda method: method != "predict")
        if (method := (params or {}).get("method", methods[0])) not in methods:
            raise InputError(f"the model has no method {method!r:.80}; it has {methods}")
        return getattr(self._predictor, method)(data)


def _load_pyfunc(path: str) -> _PythonFunction:
    """MLflow calls this by its name."""
    return _PythonFunction(Predictor(path))
