"""onnxruntime's IOBinding, for scripts that use it. `OrtSession.bind` is the fast way."""

import ctypes
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ortcy._dtypes import Array, code_of_onnx, dtype_of
from ortcy._values.value import OrtValue
from ortcy.errors import InputError


def _require_main_memory(name: str, device_type: str) -> None:
    if device_type != "cpu":
        raise InputError(f"'{name}' must be bound in main memory; pass 'cpu', not {device_type!r}")


def _array_at(name: str, element_type: Any, shape: Sequence[int] | None, address: int) -> Array:
    if element_type is None or shape is None:
        raise InputError(f"binding '{name}' to an address needs its element_type and shape")
    is_code = isinstance(element_type, int)
    dtype = dtype_of(code_of_onnx(element_type)) if is_code else np.dtype(element_type)
    size = math.prod(shape) * dtype.itemsize
    # onnxruntime packs types smaller than a byte, and numpy does not.
    if dtype.kind in "OSUT" or dtype.name.startswith(("float4", "int4", "uint4", "int2", "uint2")):
        raise InputError(f"'{name}' cannot be bound to an address as {dtype}; bind an array")
    if size and not address:
        raise InputError(f"'{name}' is bound to a null address")
    memory = memoryview((ctypes.c_char * size).from_address(address))
    return np.frombuffer(memory, dtype).reshape(shape)


def _shared_array(name: str, value: Any) -> Array:
    array: Array = value.numpy()
    if array.size and (array.ctypes.data != value.data_ptr() or not array.flags.writeable):
        raise InputError(f"output '{name}' cannot be written in place; use bind_output('{name}')")
    return array


class IOBinding:
    """Inputs and outputs by name, for `OrtSession.run_with_iobinding`."""

    def __init__(self) -> None:
        self._inputs: dict[str, object] = {}
        self._targets: dict[str, Array | None] = {}
        self._outputs: list[OrtValue] = []

    def bind_cpu_input(self, name: str, arr_on_cpu: object) -> None:
        """Binds the input `name` to an array, which is read again at each run."""
        self._inputs[name] = arr_on_cpu

    def bind_ortvalue_input(self, name: str, ortvalue: object) -> None:
        """Binds the input `name` to an OrtValue, ortcy's or onnxruntime's."""
        self._inputs[name] = ortvalue

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: Any,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        """Binds the input `name` to the row-major memory at the address `buffer_ptr`.

        `device_type` must be "cpu". `element_type` is a numpy type or one of `onnx.TensorProto`.
        The caller keeps the memory alive.
        """
        _require_main_memory(name, device_type)
        self._inputs[name] = _array_at(name, element_type, shape, buffer_ptr)

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: Any = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        """Asks for the output `name`, which each run allocates.

        Given `buffer_ptr`, each run writes it to that address instead, and raises InputError unless
        it has exactly that `shape` and `element_type`: a numpy type or one of `onnx.TensorProto`.
        """
        _require_main_memory(name, device_type)
        allocate = buffer_ptr is None
        self._targets[name] = (
            None if allocate else _array_at(name, element_type, shape, buffer_ptr or 0)
        )

    def bind_ortvalue_output(self, name: str, ortvalue: object) -> None:
        """Has each run write the output `name` into an OrtValue of its type and shape."""
        self._targets[name] = _shared_array(name, ortvalue)

    def get_outputs(self) -> list[OrtValue]:
        """The last run's outputs as OrtValues, in the order in which they were bound."""
        return list(self._outputs)

    def copy_outputs_to_cpu(self) -> list[Any]:
        """Copies of the last run's outputs as arrays, in the order in which they were bound."""
        return [value.to_python() for value in self._outputs]

    def clear_binding_inputs(self) -> None:
        """Unbinds all inputs."""
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        """Unbinds all outputs, and drops the last run's."""
        self._targets.clear()
        self._outputs.clear()

    def synchronize_inputs(self) -> None:
        """Does nothing: values in main memory need no synchronisation."""

    synchronize_outputs = synchronize_inputs

    def _run(self, run: Callable[..., list[OrtValue]], run_options: object) -> None:
        if not self._targets:
            raise InputError("no output is bound; call bind_output first")
        outputs = run(list(self._targets), self._inputs, run_options)
        copies = [
            (name, target, value.numpy())
            for (name, target), value in zip(self._targets.items(), outputs, strict=True)
            if target is not None
        ]
        for name, target, result in copies:
            if (target.dtype, target.shape) != (result.dtype, result.shape):
                raise InputError(
                    f"output '{name}' is {result.dtype}{list(result.shape)}, "
                    f"but it is bound to {target.dtype}{list(target.shape)}"
                )
        for _, target, result in copies:
            target[...] = result
        self._outputs = [
            value if target is None else OrtValue(target)
            for target, value in zip(self._targets.values(), outputs, strict=True)
        ]
