"""Declares operators that users write in Python or Cython, for `OrtSession(custom_ops=...)`.

Stored pickles name this module's classes and their fields, `_unpickle`, and `CustomOp._getter`.
"""

import functools
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike

from ortcy._dtypes import code_of

Types = DTypeLike | tuple[DTypeLike, ...]
LAST_OPERATOR_TYPE = 20  # later ONNX types are packed, and unknown to version 16 of the C API
COMPLEX_TYPES = (14, 15)


@dataclass(frozen=True)
class Argument:
    types: tuple[int, ...]  # element types: one, or one for each overload
    kind: Literal["required", "optional", "variadic"]

    def type_in(self, overload: int) -> int:
        return self.types[overload if len(self.types) > 1 else 0]


def _element_type(dtype: DTypeLike) -> int:
    if dtype is None:  # which numpy would read as float64
        raise TypeError("None is not an element type; name one, such as np.float32 or str")
    number = code_of(np.dtype(dtype))
    if not 0 < number <= LAST_OPERATOR_TYPE or number in COMPLEX_TYPES:
        raise TypeError(f"custom operators cannot take or give {np.dtype(dtype)}")
    return number


def _element_types(types: Types) -> tuple[int, ...]:
    choices: Sequence[Any] = types if isinstance(types, tuple | list) else (types,)
    if not choices:
        raise ValueError("a tuple of element types cannot be empty")
    return tuple(map(_element_type, choices))


def optional(types: Types) -> Argument:
    """Marks an entry of `custom_op`'s inputs or outputs as one that a node may leave out.

    Args:
        types: A numpy type or `str`, or a tuple of them for overloads.

    Returns:
        The entry. A function gets None for an input that is left out.

    Example:
        >>> inputs = [np.float32, ortcy.optional(np.float32)]
        >>> @ortcy.custom_op("my.ops", "Shift", inputs=inputs, outputs=[np.float32])
        ... def shift(x, offset):
        ...     return x if offset is None else x + offset
    """
    return Argument(_element_types(types), "optional")


def variadic(types: Types) -> Argument:
    """Marks the last of `custom_op`'s inputs or outputs as one or more tensors of one type.

    Args:
        types: A numpy type or `str`, or a tuple of them for overloads.

    Returns:
        The entry. A function gets such inputs as further positional arguments.

    Example:
        >>> @ortcy.custom_op("my.ops", "Join", inputs=[ortcy.variadic(str)], outputs=[str])
        ... def join(*texts):
        ...     return np.concatenate(texts)
    """
    return Argument(_element_types(types), "variadic")


def _arguments(declared: Sequence[Types | Argument], side: str) -> tuple[Argument, ...]:
    if not isinstance(declared, list | tuple):
        raise TypeError(f"{side} must be a list of element types, such as [np.float32]")
    arguments = tuple(
        item if isinstance(item, Argument) else Argument(_element_types(item), "required")
        for item in declared
    )
    if any(argument.kind == "variadic" for argument in arguments[:-1]):
        raise ValueError(f"only the last of the {side} can be variadic")
    return arguments


@dataclass(frozen=True)
class Signature:
    domain: str
    name: str
    inputs: tuple[Argument, ...]
    outputs: tuple[Argument, ...]

    def __post_init__(self) -> None:
        if not self.name or "\0" in self.domain + self.name:
            raise ValueError(f"{self.domain!r}, {self.name!r} is not an operator's domain and name")
        if not self.outputs:
            raise ValueError(f"{self.name} needs at least one output")
        if any(len(a.types) not in (1, self.overloads) for a in self.inputs + self.outputs):
            raise ValueError(
                f"the tuples of types of {self.name} vary together, so they must have one length"
            )

    @property
    def overloads(self) -> int:
        return max(len(argument.types) for argument in self.inputs + self.outputs)


class CustomOp:
    """An operator that `custom_op` has declared, to be passed in `OrtSession(custom_ops=[...])`.

    Calling it calls the function itself, without onnxruntime and without checking types.

    Args:
        signature: The operator's domain, name and types, which `custom_op` puts together.
        implementation: The function, or the subclass of `ortcy.ops.Kernel`.

    Example:
        >>> negate = ortcy.custom_op("my.ops", "Negate", inputs=[int], outputs=[int])(np.negative)
        >>> negate, negate(np.array([2]))
        (<ortcy.CustomOp my.ops::Negate>, array([-2]))
    """

    def __init__(self, signature: Signature, implementation: Callable[..., Any]) -> None:
        functools.update_wrapper(self, implementation, updated=())
        self.__wrapped__ = implementation
        self._signature = signature
        self._getter = _getter_of(implementation)

    def __call__(self, *inputs: Any, **attributes: Any) -> Any:
        return self.__wrapped__(*inputs, **attributes)

    def __repr__(self) -> str:
        return f"<ortcy.CustomOp {self._signature.domain}::{self._signature.name}>"

    def __reduce__(self) -> tuple[Any, ...]:
        function = self.__wrapped__
        holder: object = sys.modules.get(getattr(function, "__module__", ""))
        for part in getattr(function, "__qualname__", "").split("."):
            holder = getattr(holder, part, None)
        if isinstance(holder, CustomOp) and holder.__wrapped__ is function:
            return _unpickle, (self._signature, holder._getter)
        return CustomOp, (self._signature, function)


def _getter_of(function: Any) -> Callable[[], Any]:
    """A function that returns `function`, and is pickled in its place.

    pickle stores a function by its name, but a decorated function's name leads to its CustomOp.
    The getter's name leads to the getter, through that CustomOp. Where cloudpickle stores code
    and not names, the getter carries `function` along in its closure.
    """

    def getter() -> Any:
        return function

    getter.__module__ = getattr(function, "__module__", "")
    getter.__qualname__ = getattr(function, "__qualname__", "") + "._getter"
    return getter


def _unpickle(signature: Signature, getter: Callable[[], Any]) -> CustomOp:
    return CustomOp(signature, getter())


def custom_op(
    domain: str,
    name: str,
    *,
    inputs: Sequence[Types | Argument],
    outputs: Sequence[Types | Argument],
) -> Callable[[Callable[..., Any]], CustomOp]:
    """Makes an operator of a function, or of a subclass of `ortcy.ops.Kernel`.

    A function takes the node's inputs as arrays and its attributes as keywords, and returns an
    array, or a tuple for several outputs. Operators in one session may share a name if they differ
    in an input's type.

    Args:
        domain: The domain of the nodes that it runs. An operator in the domain `""` replaces the
            standard one of its name, for all types.
        name: The `op_type` of those nodes.
        inputs: An entry for each input, which may be wrapped in `optional` or `variadic`. It is
            `str`, or a numpy type, including float16 and the bfloat16 and four float8 types of
            `ml_dtypes`. A tuple of types declares one overload for each. All tuples of a
            declaration vary together, so they have one length. Version 16 of onnxruntime's C API
            cannot declare sequences, maps or 4-bit types.
        outputs: The same for each output.

    Returns:
        A decorator, which returns a CustomOp.

    Example:
        >>> import onnx.parser
        >>> @ortcy.custom_op("my.ops", "Scale", inputs=[np.float32], outputs=[np.float32])
        ... def scale(x, *, factor):
        ...     return x * factor
        >>> model = onnx.parser.parse_model(
        ...     '<ir_version: 9, opset_import: ["": 18, "my.ops": 1]>'
        ...     "g (float[N] x) => (float[N] y) { y = my.ops.Scale <factor = 3.0> (x) }"
        ... )
        >>> ortcy.OrtSession(model, custom_ops=[scale]).run_1_1([1, 2])
        array([3., 6.], dtype=float32)
    """
    if not isinstance(domain, str) or not isinstance(name, str):
        raise TypeError("custom_op needs the operator's domain and name, as two strings")
    signature = Signature(
        "" if domain == "ai.onnx" else domain,
        name,
        _arguments(inputs, "inputs"),
        _arguments(outputs, "outputs"),
    )

    def declare(implementation: Callable[..., Any]) -> CustomOp:
        if isinstance(implementation, CustomOp):
            implementation = implementation.__wrapped__
        if not callable(implementation):
            raise TypeError(
                f"{name} needs a function or a subclass of Kernel, not an instance of "
                f"{type(implementation).__name__}"
            )
        return CustomOp(signature, implementation)

    return declare


def distinct_operators(operators: Iterable[CustomOp]) -> list[CustomOp]:
    """Refuses two operators that fit one node, of which onnxruntime would take the first."""
    distinct = list(dict.fromkeys(operators))
    layouts: dict[tuple[str, str], object] = {}
    overloads = set()
    for operator in distinct:
        if not isinstance(operator, CustomOp):
            raise TypeError(f"custom_ops takes what ortcy.custom_op returns, not {operator!r}")
        signature = operator._signature
        key = (signature.domain, signature.name)
        layout = [[a.kind for a in side] for side in (signature.inputs, signature.outputs)]
        if layouts.setdefault(key, layout) != layout:
            raise ValueError(
                f"the operators named {signature.name} in custom_ops must have the same number "
                "and kinds of inputs and outputs"
            )
        for index in range(signature.overloads):
            overload = (key, tuple(argument.type_in(index) for argument in signature.inputs))
            if overload in overloads:
                raise ValueError(
                    f"custom_ops has {signature.name} twice for the same inputs; operators of one "
                    "name must differ in an input's type"
                )
            overloads.add(overload)
    return distinct
