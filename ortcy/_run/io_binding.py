"""onnxruntime's IOBinding, for scripts that use it. `OrtSession.bind` is the fast way."""

import ctypes
import math
import weakref
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from ortcy._dtypes import PACKED_BITS, STRING, Array, dtype_of
from ortcy._load.model import Model
from ortcy._run import capture
from ortcy._run.on_device import run_on_device
from ortcy._run.runner import Runner
from ortcy._run.watchdog import Limit
from ortcy._values.devices import element_code, memory_named, memory_of
from ortcy._values.inputs import keeping
from ortcy._values.value import OrtValue, value_at
from ortcy.errors import InputError


def _value_at(
    name: str, device: tuple[str, int], element_type: Any, shape: Sequence[int] | None, address: int
) -> Array | OrtValue:
    if element_type is None or shape is None:
        raise InputError(f"binding '{name}' to an address needs its element_type and shape")
    element = element_code(element_type)
    dtype = dtype_of(element)
    # onnxruntime packs types smaller than a byte, and numpy does not.
    if element == STRING or element in PACKED_BITS:
        raise InputError(f"'{name}' cannot be bound to an address as {dtype}; bind an array")
    size = math.prod(shape) * dtype.itemsize
    if size and not address:
        raise InputError(f"'{name}' is bound to a null address")
    if device[0] != "cpu":
        return value_at(address, element, shape, memory_named(*device))
    memory = memoryview((ctypes.c_char * size).from_address(address))
    return np.frombuffer(memory, dtype).reshape(shape)


def _writable(name: str, given: Any) -> Array | OrtValue:
    if given.device_name().lower() != "cpu":
        return OrtValue(given)
    array = keeping(given.numpy(), given)
    if array.size and (array.ctypes.data != given.data_ptr() or not array.flags.writeable):
        raise InputError(f"output '{name}' cannot be written in place; use bind_output('{name}')")
    return array


def _is_in_main_memory(target: object) -> bool:
    return target is None or isinstance(target, np.ndarray)


def _as_vector(values: list[OrtValue], vector: Any = None) -> Any:
    from onnxruntime.capi.onnxruntime_pybind11_state import OrtValueVector

    vector = OrtValueVector() if vector is None else vector
    for value in values:
        vector.push_back(value.to_onnxruntime()._get_c_value())
    # The vector keeps no Python object alive, and so no array that a value borrows.
    weakref.finalize(vector, list.clear, list(values))
    return vector


class IOBinding:
    """Inputs and outputs by name, for `OrtSession.run_with_iobinding`."""

    def __init__(self, input_names: Sequence[str], output_names: Sequence[str]) -> None:
        self._names = {"input": input_names, "output": output_names}
        self._inputs: dict[str, object] = {}
        # In main memory, an array to fill or None. On a device, an OrtValue or an OrtMemoryInfo.
        self._targets: dict[str, Any] = {}
        self._outputs: list[OrtValue] | None = None

    def _known(self, name: str, role: str) -> str:
        if name not in self._names[role]:
            raise InputError(f"the model has no {role} {name!r}; it has {self._names[role]}")
        return name

    def _bind_target(self, name: str, target: object) -> None:
        self._targets[self._known(name, "output")] = target

    def bind_cpu_input(self, name: str, arr_on_cpu: object) -> None:
        """Binds the input `name` to an array, which is read again at each run."""
        self._inputs[self._known(name, "input")] = arr_on_cpu

    def bind_ortvalue_input(self, name: str, ortvalue: object) -> None:
        """Binds the input `name` to an OrtValue, ortcy's or onnxruntime's."""
        self._inputs[self._known(name, "input")] = ortvalue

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

        `device_type` is "cpu", "cuda" or the like. `element_type` is a numpy type or one of
        `onnx.TensorProto`. The caller keeps the memory alive.
        """
        value = _value_at(name, (device_type, device_id), element_type, shape, buffer_ptr)
        self.bind_ortvalue_input(name, value)

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: Any = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        """Asks for the output `name`, which each run allocates on that device.

        Given `buffer_ptr`, each run writes it to that address instead, and raises InputError unless
        it has exactly that `shape` and `element_type`: a numpy type or one of `onnx.TensorProto`.
        """
        device = (device_type, device_id)
        if buffer_ptr is not None:
            self._bind_target(name, _value_at(name, device, element_type, shape, buffer_ptr))
        else:
            self._bind_target(name, None if device_type == "cpu" else memory_named(*device))

    def bind_ortvalue_output(self, name: str, ortvalue: object) -> None:
        """Has each run write the output `name` into an OrtValue of its type and shape."""
        self._bind_target(name, _writable(name, ortvalue))

    def get_outputs(self) -> list[OrtValue]:
        """The last run's outputs as OrtValues, in the order in which they were bound.

        Before a run, they are the values that were bound, and empty ones for the others.
        """
        if self._outputs is not None:
            return list(self._outputs)
        empty = OrtValue.__new__(OrtValue)
        return [
            OrtValue(target) if isinstance(target, np.ndarray | OrtValue) else empty
            for target in self._targets.values()
        ]

    def get_outputs_as_ortvaluevector(self) -> Any:
        """`get_outputs` as onnxruntime's OrtValueVector."""
        return _as_vector(self.get_outputs())

    def copy_outputs_to_cpu(self) -> list[Any]:
        """Copies of the last run's outputs as arrays, in the order in which they were bound."""
        return [value.to_python() for value in self.get_outputs()]

    def clear_binding_inputs(self) -> None:
        """Unbinds all inputs."""
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        """Unbinds all outputs, and drops the last run's."""
        self._targets.clear()
        self._outputs = None

    def synchronize_inputs(self) -> None:
        """Does nothing: each run waits for the device by itself."""

    synchronize_outputs = synchronize_inputs

    def _pinning(self, model: Model, options: object) -> AbstractContextManager[None]:
        return capture.pinning(model, self._inputs, self._targets, options)

    def _run(self, runner: Runner, run: Callable[..., list[OrtValue]], options: object) -> None:
        if not self._targets:
            raise InputError("no output is bound; call bind_output first")
        if all(map(_is_in_main_memory, self._targets.values())):
            self._outputs = self._deliver(run(list(self._targets), self._inputs, options))
            return
        targets = {
            name: memory_named("cpu", 0) if _is_in_main_memory(target) else target
            for name, target in self._targets.items()
        }
        outputs = run_on_device(runner, self._inputs, targets, Limit(None, options))
        self._outputs = self._deliver(outputs)

    def _deliver(self, outputs: list[OrtValue]) -> list[OrtValue]:
        """Copies the outputs into their arrays, if all of them fit."""
        copies = [
            (name, target, value.numpy())
            for (name, target), value in zip(self._targets.items(), outputs, strict=True)
            if isinstance(target, np.ndarray)
        ]
        for name, target, result in copies:
            if (target.dtype, target.shape) != (result.dtype, result.shape):
                raise InputError(
                    f"output '{name}' is {result.dtype}{list(result.shape)}, "
                    f"but it is bound to {target.dtype}{list(target.shape)}"
                )
        for _, target, result in copies:
            target[...] = result
        pairs = zip(self._targets.values(), outputs, strict=True)
        return [
            OrtValue(target) if isinstance(target, np.ndarray) else value for target, value in pairs
        ]

    def _bind_vectors(
        self, feeds: dict[str, Any], names: Sequence[str], fetches: Any, devices: Sequence[Any]
    ) -> None:
        for name, value in feeds.items():
            self.bind_ortvalue_input(name, value)
        if len(fetches):
            for name, value in zip(names, fetches, strict=True):
                self.bind_ortvalue_output(name, value)
            return
        for name, device in zip(names, devices, strict=True):
            is_cpu = device.device_type() == 0
            self._bind_target(name, None if is_cpu else memory_of(device))

    def _fill_vector(self, fetches: Any) -> None:
        if not len(fetches):
            _as_vector(self.get_outputs(), fetches)
