"""Moves nodes to another domain and times variants of a model, with onnx-extended's arguments."""

import itertools
import statistics
import time
import timeit
from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from typing import Any, TypeVar

from onnx import AttributeProto, FunctionProto, GraphProto, ModelProto, NodeProto, helper

from ortcy._graph.graph import all_nodes, domain_of, subgraphs

__all__ = ["change_onnx_operator_domain", "get_node_attribute", "has_subgraph", "optimize_model"]

Proto = TypeVar("Proto", ModelProto, GraphProto, FunctionProto)


def has_subgraph(node: NodeProto) -> bool:
    """Whether an attribute of `node` holds a graph, as those of If, Loop and Scan do.

    Args:
        node: Any node.

    Example:
        >>> import onnx
        >>> from ortcy.ortops.optim.optimize import has_subgraph
        >>> has_subgraph(onnx.helper.make_node("Relu", ["x"], ["y"]))
        False
    """
    return any(True for _ in subgraphs(node))


def get_node_attribute(node: NodeProto, name: str) -> AttributeProto:
    """The AttributeProto of `node` called `name`. Raises KeyError if there is none.

    Args:
        node: Any node.
        name: The attribute's name.

    Example:
        >>> import onnx
        >>> from ortcy.ortops.optim.optimize import get_node_attribute
        >>> get_node_attribute(onnx.helper.make_node("Softmax", ["x"], ["y"], axis=1), "axis").i
        1
    """
    attributes: dict[str, AttributeProto] = {a.name: a for a in node.attribute}
    if name not in attributes:
        raise KeyError(f"{node.op_type} has no attribute {name!r}, only {list(attributes)}")
    return attributes[name]


def change_onnx_operator_domain(
    onx: Proto,
    op_type: str,
    op_domain: str = "",
    new_op_type: str | None = None,
    new_op_domain: str | None = None,
    new_opset: int | None = None,
    **kwargs: Any,
) -> Proto:
    """Gives each node of one operator a new type or domain.

    Subgraphs and a model's functions are included, and names and metadata are kept. onnxruntime
    infers no types through a function that holds a custom operator, so the graph must declare the
    results of such a function.

    Args:
        onx: A model, a graph or a function.
        op_type: The type of the nodes to change.
        op_domain: Their domain.
        new_op_type: Their new type, if it changes.
        new_op_domain: Their new domain, if it changes.
        new_opset: The version at which that domain is imported. By default it is the version that
            the domain has already, or else 1.
        **kwargs: Attributes to set on those nodes. None removes one.

    Returns:
        A changed copy, or `onx` itself if no node matches.

    Example:
        >>> import onnx
        >>> from ortcy.ortops.optim.optimize import change_onnx_operator_domain
        >>> graph = onnx.parser.parse_graph("g (float[N] x) => (float[N] y) { y = Relu(x) }")
        >>> change_onnx_operator_domain(graph, "Relu", new_op_domain="my.ops").node[0].domain
        'my.ops'
    """
    if not isinstance(onx, ModelProto | GraphProto | FunctionProto):
        raise TypeError(f"onx must be a model, graph or function proto, not {type(onx).__name__}")
    op_domain = "" if op_domain == "ai.onnx" else op_domain
    domain = op_domain if new_op_domain is None else new_op_domain
    if domain == op_domain and new_opset is not None:
        raise ValueError("new_opset applies to a new domain; pass new_op_domain, or leave it out")

    copy: Proto = deepcopy(onx)
    scopes: list[Any] = [copy.graph, *copy.functions] if isinstance(copy, ModelProto) else [copy]
    changed = False
    for scope in scopes:
        nodes = [n for n in all_nodes(scope) if n.op_type == op_type and domain_of(n) == op_domain]
        for node in nodes:
            node.op_type, node.domain = new_op_type or op_type, domain
            _set_attributes(node, kwargs)
        if nodes:
            changed = True
            version = _import_domain(copy, domain, new_opset)
            _import_domain(scope, domain, version)
    return copy if changed else onx


def _set_attributes(node: NodeProto, values: Mapping[str, Any]) -> None:
    for position in reversed(range(len(node.attribute))):
        if node.attribute[position].name in values:
            del node.attribute[position]
    node.attribute.extend(helper.make_attribute(k, v) for k, v in values.items() if v is not None)


def _import_domain(scope: Any, domain: str, version: int | None) -> int | None:
    """Returns the version at which `scope` now imports `domain`. A graph has no imports."""
    if isinstance(scope, GraphProto):
        return version
    entry = next((e for e in scope.opset_import if domain_of(e) == domain), None)
    if entry is None:
        entry = scope.opset_import.add(domain=domain, version=1)
    entry.version = version or entry.version
    return int(entry.version)


def optimize_model(
    onx: ModelProto,
    feeds: Mapping[str, Any],
    transform: Callable[..., ModelProto],
    session: Callable[[ModelProto], Any],
    params: Mapping[str, Iterable[Any]],
    baseline: Callable[[ModelProto], Any] | None = None,
    verbose: bool = False,
    number: int = 10,
    repeat: int = 10,
    warmup: int = 5,
    n_tries: int = 2,
    sleep: float = 0.1,
) -> list[dict[str, Any]]:
    """Times `session(transform(onx, **choice)).run(None, feeds)` for each choice from `params`.

    Args:
        onx: The model.
        feeds: Its inputs, by name.
        transform: Returns the model for one choice.
        session: Opens a model.
        params: The values to try for each keyword of `transform`. Every combination is a choice.
        baseline: Opens `onx` itself, for a measurement to compare with.
        verbose: Whether to print each measurement.
        number: The runs in a series.
        repeat: The series in a measurement.
        warmup: The runs before each measurement.
        n_tries: How often each choice is measured.
        sleep: The seconds to wait before each measurement.

    Returns:
        A dict for each measurement. `average`, `deviation`, `min_exec`, `max_exec` and `ttime` are
        the mean, the deviation, the extremes and the sum of the series, in seconds a run. `number`,
        `repeat` and `warmup_time` give the measurement's size. `TRY`, `n_exp`, `n_exp_name`,
        `short_name`, `name` and the keys of `params` tell which it is.

    Example:
        >>> import onnx
        >>> from ortcy.ortops.optim.optimize import optimize_model
        >>> feeds, params = {"X": np.zeros((1, 8), np.float32)}, {"fix_known_errors": [True]}
        >>> model = onnx.load("model.onnx")
        >>> records = optimize_model(model, feeds, ortcy.accelerate, ortcy.OrtSession, params)
        >>> [record["n_exp_name"] for record in records]
        ['TRY=0,fix_known_errors=True', 'TRY=1,fix_known_errors=True']
    """
    choices = [dict(zip(params, v, strict=True)) for v in itertools.product(*params.values())]
    records: list[dict[str, Any]] = []

    def measure(runner: Any, attempt: int, experiment: int, choice: dict[str, Any] | None) -> None:
        time.sleep(sleep)
        record = _time_calls(lambda: runner.run(None, feeds), number, repeat, warmup)
        long = ["baseline"] if choice is None else [f"{k}={v}" for k, v in choice.items()]
        short = ["baseline"] if choice is None else list(map(str, choice.values()))
        record |= {
            **(choice or {}),
            "TRY": attempt,
            "n_exp": experiment,
            "n_exp_name": ",".join([f"TRY={attempt}", *long]),
            "short_name": ",".join([str(attempt), *short]),
            "name": ",".join(short),
        }
        records.append(record)
        if verbose:
            print(f"{record['n_exp_name']}: {record['average']:.3g} s")

    # Baselines come first and last, where they show any drift of the machine.
    if baseline:
        measure(baseline(onx), 0, 0, None)
    for experiment, (attempt, choice) in enumerate(itertools.product(range(n_tries), choices)):
        measure(session(transform(onx, **choice)), attempt, experiment, choice)
    if baseline:
        for attempt in range(1, n_tries):
            measure(baseline(onx), attempt, 0, None)
    return records


def _time_calls(call: Callable[[], Any], number: int, repeat: int, warmup: int) -> dict[str, Any]:
    warmup_time = timeit.timeit(call, number=warmup)
    means = [total / number for total in timeit.repeat(call, number=number, repeat=repeat)]
    return {
        "average": statistics.fmean(means),
        "deviation": statistics.pstdev(means),
        "min_exec": min(means),
        "max_exec": max(means),
        "repeat": repeat,
        "number": number,
        "ttime": sum(means),
        "warmup_time": warmup_time,
    }
