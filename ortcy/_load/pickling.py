"""The stored form of a session.

A pickle names the session it came from by a token. A process keeps the last few models that it
unpickled, so a worker that receives one session with every task loads it once.
"""

import warnings
from dataclasses import astuple, replace
from typing import Any

from ortcy._formats import DOMAIN
from ortcy._load.model import Model
from ortcy._load.networks import Network
from ortcy._load.options import Options, check_providers
from ortcy._load.prepare import Prepared
from ortcy._load.roles import Roles
from ortcy._load.source import Source, serialize
from ortcy._load.supplied import find_inner
from ortcy._system import after_fork
from ortcy._system.locks import new_lock
from ortcy.errors import ModelError
from ortcy.report import NodeReport

# Every older format stays readable.
FORMAT = 1
MODELS_KEPT = 4

_recent: dict[str, Model] = {}
_recent_lock = new_lock()
after_fork(_recent.clear)


def _refuse(what: str, way_out: str) -> ModelError:
    return ModelError(f"the session cannot be pickled, for its sess_options {what}; {way_out}")


def _without_given_options(model: Model, options: Options) -> bytes:
    """The model with the sizes that the caller's SessionOptions fixed, if it needs no more."""
    from ortcy._graph.graph import ML, all_nodes

    source = model.prepared.source
    if model.options.has_given_providers:
        raise _refuse("choose providers", "name them in providers=")
    if not source.is_onnx:
        warnings.warn(
            "the pickle of an .ort model lacks any initializers, operators or sizes in its "
            "sess_options; pass the model's path to each process",
            stacklevel=2,
        )
        return source.read()
    proto = source.parse()
    if supplied := source.supplied | find_inner(proto, model.options):
        raise _refuse(f"supply the initializer {min(supplied)!r}", "store it in the model")
    loaded = dict(zip(model.inputs.names, model.inputs.types, strict=True))
    for value in proto.graph.input:
        sizes = loaded[value.name].dimensions if value.name in loaded else ()
        for axis, size in zip(value.type.tensor_type.shape.dim, sizes, strict=False):
            if isinstance(size, int):
                axis.dim_value = size
    data = serialize(proto)
    if {node.domain for node in all_nodes(proto.graph, *proto.functions)} - {"", ML, DOMAIN}:
        try:  # nothing else tells whether they hold an operator library
            Model(Prepared(Source(data)), replace(options, profile_prefix=None))
        except ModelError as error:
            raise _refuse("register operators", "name their library in custom_libs=") from error
    return data


def dump(model: Model) -> dict[str, Any]:
    prepared = model.prepared
    options = replace(model.options, optimized_file_path=None, given=None)
    if model.options.given is not None and model.options.given.applies:
        data = _without_given_options(model, options)
    else:
        data = prepared.source.self_contained()
    left_out = ["given"] if options.flags else ["given", "flags"]  # which 0.1 does not know
    return {
        "format": FORMAT,
        "token": model.token,
        "model": data,
        "options": {name: value for name, value in vars(options).items() if name not in left_out},
        "reports": [astuple(report) for report in prepared.reports],
        "zipmaps": prepared.zipmaps,
        "route": prepared.route,
        "classes": prepared.classes,
        "declared_shapes": prepared.declared_shapes,
        "roles": prepared.roles and tuple(prepared.roles),
        "network": prepared.network and tuple(prepared.network),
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
        Roles(*state["roles"]) if state.get("roles") else None,
        Network(*state["network"]) if state.get("network") else None,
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
    with _recent_lock:
        model = _recent.pop(state["token"], None)
        if model is None or not _has_the_operators(model, state):
            model = _build(state)
        _recent[model.token] = model
        if len(_recent) > MODELS_KEPT:
            del _recent[next(iter(_recent))]
    return model


def forget(model: Model) -> None:
    """Lets `model` go with the last session that uses it."""
    with _recent_lock:
        if _recent.get(model.token) is model:
            del _recent[model.token]
