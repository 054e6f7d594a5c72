"""The stored form of a session.

A pickle names the session it came from by a token. A process keeps the last few models that it
unpickled, so a worker that receives one session with every task loads it once.
"""

import threading
from dataclasses import astuple
from typing import Any

from ortcy._load.model import Model
from ortcy._load.options import Options, check_providers
from ortcy._load.prepare import Prepared
from ortcy._load.source import Source
from ortcy._system import after_fork
from ortcy.errors import ModelError
from ortcy.report import NodeReport

# Every older format stays readable.
FORMAT = 1
MODELS_KEPT = 4


class _Recent:
    def __init__(self) -> None:
        self.reset()
        after_fork(self.reset)

    def reset(self) -> None:
        self.lock = threading.RLock()
        self.models: dict[str, Model] = {}


_recent = _Recent()


def dump(model: Model) -> dict[str, Any]:
    prepared = model.prepared
    return {
        "format": FORMAT,
        "token": model.token,
        "model": prepared.source.self_contained(),
        "options": vars(model.options) | {"optimized_file_path": None},
        "reports": [astuple(report) for report in prepared.reports],
        "zipmaps": prepared.zipmaps,
        "route": prepared.route,
        "classes": prepared.classes,
        "declared_shapes": prepared.declared_shapes,
    }


def _build(state: dict[str, Any]) -> Model:
    source = Source(state["model"])
    reports = tuple(NodeReport(*fields) for fields in state["reports"])
    prepared = Prepared(
        source,
        reports,
        state["zipmaps"],
        state["route"],
        state["classes"],
        source.size,
        state.get("declared_shapes", {}),
    )
    options = Options(**state["options"])
    check_providers(options.providers)
    return Model(prepared, options, state["token"])


def _has_the_operators(model: Model, state: dict[str, Any]) -> bool:
    """False if a function was redefined, or came by value and so may hold other data this time."""
    pairs = zip(model.options.custom_ops, state["options"].get("custom_ops", ()), strict=True)
    return all(kept.__wrapped__ is sent.__wrapped__ for kept, sent in pairs)


def restore(state: dict[str, Any]) -> Model:
    if state["format"] > FORMAT:
        raise ModelError(
            f"the session was pickled in format {state['format']}, and this ortcy reads formats "
            f"up to {FORMAT}; upgrade ortcy"
        )
    if state["options"].get("profile_prefix"):  # each copy writes its own profile
        return _build(state)
    with _recent.lock:
        model = _recent.models.pop(state["token"], None)
        if model is None or not _has_the_operators(model, state):
            model = _build(state)
        _recent.models[model.token] = model
        if len(_recent.models) > MODELS_KEPT:
            del _recent.models[next(iter(_recent.models))]
    return model


def forget(model: Model) -> None:
    """Lets `model` go with the last session that uses it."""
    with _recent.lock:
        if _recent.models.get(model.token) is model:
            del _recent.models[model.token]
