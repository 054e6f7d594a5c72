"""The part of a Predictor's pickle that holds a library's object."""

import pickle
import sys
from contextlib import suppress
from importlib import import_module
from typing import Any
from uuid import uuid4

from ortcy._load.pickling import MODELS_KEPT
from ortcy._stages.model import ObjectModel
from ortcy._system.locks import new_lock

_LIBRARIES = ("sklearn", "xgboost", "lightgbm", "catboost")
# A worker that receives one Predictor with every task compiles it once.
_recent: dict[str, ObjectModel] = {}
_lock = new_lock()


def dump(model: ObjectModel, has_stored_form: bool) -> dict[str, Any]:
    """Returns the entries for the object.

    A model with no stored form, such as one with stages in Python, cannot do without it. Any other
    can, so there it is held as bytes, which are opened only beside the same releases.
    """
    model.token = model.token or uuid4().hex
    arguments = model.model, *model.arguments
    if model.compiled is None or not has_stored_form:
        return {"token": model.token, "object": arguments}
    if not (model.compiled.needs_library or model.other_methods):
        return {}
    try:
        packed = pickle.dumps(arguments)
    except (pickle.PicklingError, AttributeError, TypeError):  # it has a class that is local
        return {}
    releases = {
        name: sys.modules[name].__version__
        for name in _LIBRARIES
        if name in sys.modules and name.encode() in packed
    }
    return {"token": model.token, "packed_object": packed, "releases": releases}


def _unpacked(state: dict[str, Any]) -> Any:
    """Another release may read the object and answer otherwise, so it gives None."""
    with suppress(Exception):  # the library is missing, or the user's own code is
        if all(import_module(name).__version__ == x for name, x in state["releases"].items()):
            return pickle.loads(state["packed_object"])
    return None


def restore(state: dict[str, Any]) -> ObjectModel | None:
    """Returns None if the pickle's stored model has to do."""
    with _lock:
        if (model := _recent.pop(state["token"], None)) is None:
            if (arguments := state.get("object") or _unpacked(state)) is None:
                return None
            model = ObjectModel(*arguments)
            model.token = state["token"]
        _recent[model.token] = model
        if len(_recent) > MODELS_KEPT:
            del _recent[next(iter(_recent))]
    return model
