"""OrtValue: a value as the runtime holds it."""

from libc.stdint cimport int64_t
from libcpp.vector cimport vector

cimport ortcy.capi as capi
from ortcy._runtime.api cimport check, load, ort
from ortcy._runtime.package cimport handle_of, shares_values
from ortcy._runtime.signature cimport take_type
from ortcy._values.arrays cimport (
    STRING, Layout, borrow, from_array, item_size, own, plain, read_layout, to_python, view_of,
)

import operator

import numpy as np

from ortcy._dtypes import PACKED_BITS, code_of, dtype_of, onnx_code_of
from ortcy._runtime.api import is_shared
from ortcy._runtime.package import package
from ortcy._values import dlpack
from ortcy._values.devices import element_code
from ortcy._values.faults import input_error
from ortcy._values.inputs import keeping
from ortcy.errors import InputError


cdef extern from "_runtime/package_objects.hpp" namespace "ortcy":
    void share_value(void* target, const void* source)

cdef str DEVICE_VALUE = "a value on a device"


cdef Value adopt(Owner owner):
    cdef Value value = Value.__new__(OrtValue)
    value.owner = owner
    return value


cdef object from_package(object value):
    cdef int64_t nothing = 0
    if not type(value).__module__.startswith("onnxruntime.") or not is_shared():
        return value
    onnxruntime = package(DEVICE_VALUE)
    given, kind = value, type(value).__name__
    if kind == "SparseTensor":
        if type(value) is not onnxruntime.SparseTensor:
            value = onnxruntime.SparseTensor(value)
        value = onnxruntime.OrtValue.ort_value_from_sparse_tensor(value)
    elif kind != "OrtValue":
        return value
    elif type(value) is not onnxruntime.OrtValue:  # the compiled class that this one wraps
        value = onnxruntime.OrtValue(value)
    if not shares_values() and value.is_tensor() and value.device_name() == "cpu":
        return value  # to be read through `numpy`
    cdef Value result = adopt(own(borrow(NULL, 1, 1, &nothing), (given, value)))
    share_value(result.owner.handle, handle_of(value._get_c_value(), "OrtValue"))
    result.twin = value
    return result


cdef object by_package(str subject, object call, tuple arguments):
    """Calls the package, whose errors have no common base."""
    try:
        return call(*arguments)
    except MemoryError:
        raise
    except Exception as error:
        raise InputError(f"cannot {subject}: {error}") from None


cdef Value made_by_package(str maker, tuple arguments):
    make = getattr(package(DEVICE_VALUE).OrtValue, maker)
    return from_package(by_package("make the OrtValue", make, arguments))


cdef int read_tensor(Value value, Layout* layout) except -1:
    if not value.is_tensor():
        raise TypeError(f"this OrtValue is {value.data_type()}, not a tensor; use to_python()")
    return read_layout(value.owner.handle, layout)


cdef object type_of(Value value):
    cdef capi.OrtTypeInfo* info
    check(ort.GetTypeInfo(value.owner.handle, &info))
    return take_type(info)


def value_at(size_t address, int element, vector[int64_t] shape, memory_info):
    """A tensor over the caller's memory on a device."""
    cdef Owner owner = own(NULL, None)
    cdef size_t size = item_size(element)
    for length in shape:
        size *= length
    check(ort.CreateTensorWithDataAsOrtValue(
        <const capi.OrtMemoryInfo*>handle_of(memory_info, "OrtMemoryInfo"), <void*>address, size,
        shape.data(), shape.size(), <capi.ONNXTensorElementDataType>element, &owner.handle
    ))
    return adopt(owner)


cdef object as_array(object data):
    if type(data) is np.ndarray:
        return data
    if isinstance(data, np.ma.MaskedArray):
        raise ValueError("it has a mask; fill it first")
    if hasattr(data, "_ortvalue"):  # onnxruntime's, from another copy of the runtime
        return keeping(data.numpy(), data)
    if hasattr(data, "__dlpack__") and not isinstance(data, np.ndarray):
        return dlpack.to_array(data)
    array = np.asarray(data)
    if array.dtype.kind in "SU" and not isinstance(data, np.ndarray):
        return np.array(data, object)  # numpy would have turned None and NaN into text
    return array


cdef class Value:
    """All of OrtValue but its name."""

    def __init__(self, data):
        cdef int element
        cdef Value other
        if self.owner is not None:
            raise TypeError("an OrtValue cannot be initialised twice")
        load()
        data = from_package(data)
        if isinstance(data, Value):
            other = data
            self.owner, self.array, self.twin = other.owner, other.array, other.twin
            return
        try:
            array = as_array(data)
            element = code_of(array.dtype)
            if element == 0:
                raise ValueError(f"ONNX has no type for {array.dtype}")
            if element != STRING:
                array = plain(array)
            self.owner = own(from_array(array, element), array)
        except BaseException as error:
            raise input_error(f"cannot make an OrtValue of this {type(data).__name__}", error)
        if item_size(element):
            self.array = array.view()

    @staticmethod
    def ortvalue_from_numpy(numpy_obj, device_type="cpu", device_id=0, vendor_id=-1):
        """An OrtValue over a numpy array, or with a copy of it on a device such as "cuda".

        Args:
            numpy_obj: The array.
            device_type: The kind of device, such as "cpu" or "cuda".
            device_id: Its index.
            vendor_id: Its vendor's id, or -1.
        """
        if device_type.lower() == "cpu":
            return OrtValue(numpy_obj)
        array = np.asarray(numpy_obj, order="C")
        return made_by_package("ortvalue_from_numpy", (array, device_type, device_id, vendor_id))

    @staticmethod
    def ortvalue_from_numpy_with_onnx_type(data, onnx_element_type):
        """An OrtValue that reads the bytes of an array as a type of `onnx.TensorProto`.

        Args:
            data: The array, whose items have the size of that type.
            onnx_element_type: The type, such as `onnx.TensorProto.BFLOAT16`.
        """
        element = element_code(onnx_element_type)
        if element in PACKED_BITS:
            return made_by_package("ortvalue_from_numpy_with_onnx_type", (data, onnx_element_type))
        if data.dtype.hasobject or data.itemsize != item_size(element):
            raise InputError(f"{data.dtype} cannot be read as {dtype_of(element)}; cast it first")
        return OrtValue(data.view(dtype_of(element)))

    @staticmethod
    def ortvalue_from_shape_and_type(
        shape, element_type, device_type="cpu", device_id=0, vendor_id=-1, memory_info=None
    ):
        """A new tensor of a numpy type or one of `onnx.TensorProto`: zeros, unless on a device.

        Args:
            shape: The tensor's sizes.
            element_type: A numpy type, or one of `onnx.TensorProto`.
            device_type: The kind of device, such as "cpu" or "cuda".
            device_id: Its index.
            vendor_id: Its vendor's id, or -1.
            memory_info: An `onnxruntime.OrtMemoryInfo` that names the memory instead.
        """
        shape = [operator.index(size) for size in shape]
        element = element_code(element_type)
        if element == STRING:
            raise InputError("a tensor of strings cannot be filled later; make it from an array")
        if device_type.lower() == "cpu" and memory_info is None:
            return OrtValue(np.zeros(shape, dtype_of(element)))
        place = (device_type, device_id, vendor_id, *filter(None, [memory_info]))
        return made_by_package(
            "ortvalue_from_shape_and_type", (shape, onnx_code_of(element), *place)
        )

    @staticmethod
    def ort_value_from_sparse_tensor(sparse_tensor):
        """An OrtValue over an `onnxruntime.SparseTensor`.

        Args:
            sparse_tensor: The tensor.
        """
        package("a sparse tensor")
        if type(sparse_tensor).__name__ != "SparseTensor":
            raise TypeError(f"a SparseTensor is needed, not {type(sparse_tensor).__name__}")
        return from_package(sparse_tensor)

    @staticmethod
    def from_dlpack(data):
        """An OrtValue over a DLPack tensor, such as PyTorch's, in main memory or on a device.

        Args:
            data: An object with `__dlpack__`, or a DLPack capsule.
        """
        is_capsule = type(data).__name__ == "PyCapsule"
        if is_capsule or dlpack.is_on_device(data):
            return made_by_package("from_dlpack", (data,))
        return OrtValue(data)

    def to_onnxruntime(self):
        """An `onnxruntime.OrtValue` that shares this value's memory."""
        if self.twin is not None:
            return self.twin
        import onnxruntime
        if not shares_values() and self.is_tensor():
            return onnxruntime.OrtValue.ortvalue_from_numpy(self.numpy())
        compiled = onnxruntime.OrtValue.ortvalue_from_numpy(np.empty(0))._get_c_value()
        if self.owner is None or self.owner.handle == NULL:
            raise InputError("this OrtValue holds nothing")
        share_value(handle_of(compiled, "OrtValue"), self.owner.handle)
        self.twin = onnxruntime.OrtValue(compiled, self.owner)  # which it keeps alive
        return self.twin

    cdef bint is_on_device(self) except -1:
        cdef const capi.OrtMemoryInfo* memory
        cdef capi.OrtMemoryInfoDeviceType kind
        if self.array is not None or not self.is_tensor():
            return False
        check(ort.GetTensorMemoryInfo(self.owner.handle, &memory))
        ort.MemoryInfoGetDeviceType(memory, &kind)
        return kind != capi.OrtMemoryInfoDeviceType_CPU

    def device_name(self):
        """Where it lies, such as "cpu" or "cuda"."""
        return self.to_onnxruntime().device_name() if self.is_on_device() else "cpu"

    def has_value(self):
        """Whether it holds anything: False for an optional output that has no value."""
        cdef int present = 0
        if self.owner is not None and self.owner.handle != NULL:
            check(ort.HasValue(self.owner.handle, &present))
        return present != 0

    def is_tensor(self):
        """Whether it is a tensor, and not a sequence, a map or an empty optional."""
        cdef int tensor = 0
        if self.has_value():
            check(ort.IsTensor(self.owner.handle, &tensor))
        return tensor != 0

    def is_sparse_tensor(self):
        """Whether it is a sparse tensor."""
        return self.has_value() and type_of(self).kind == "sparse_tensor"

    def is_tensor_sequence(self):
        """Whether it is a sequence of tensors."""
        return self.data_type().startswith("seq(tensor")

    def as_sparse_tensor(self):
        """A sparse tensor as an `onnxruntime.SparseTensor`."""
        if not self.is_sparse_tensor():
            raise TypeError(f"this OrtValue is {self.data_type()}, not a sparse tensor")
        package("a sparse tensor")
        tensor = self.to_onnxruntime().as_sparse_tensor()
        tensor._owner = self.owner
        return tensor

    def data_type(self):
        """The type as ONNX writes it, such as "tensor(float)"."""
        return str(type_of(self)) if self.has_value() else "optional()"

    def element_type(self):
        """The `onnx.TensorProto` type of the elements of a tensor, or of a sequence of them."""
        if not (self.is_tensor() or self.is_sparse_tensor() or self.is_tensor_sequence()):
            raise TypeError(f"this OrtValue is {self.data_type()}, which has no one element type")
        kind = type_of(self)
        return onnx_code_of(kind.element or kind.inner.element)

    def tensor_size_in_bytes(self):
        """The size of a numeric tensor's elements."""
        cdef Layout layout
        read_tensor(self, &layout)
        if layout.element == STRING:
            raise TypeError("a tensor of strings has no fixed size")
        bits = PACKED_BITS.get(layout.element, 8 * item_size(layout.element))
        return (layout.size * bits + 7) // 8

    def update_inplace(self, data):
        """Overwrites a numeric tensor with an array or OrtValue of its type and size.

        Args:
            data: The new content.
        """
        cdef Value source = OrtValue(data)
        cdef Layout ours, theirs
        read_tensor(self, &ours)
        read_tensor(source, &theirs)
        is_alike = ours.element == theirs.element and ours.size == theirs.size
        if not is_alike or not item_size(ours.element):
            raise InputError(f"{self} cannot be overwritten by {source}; make a new OrtValue")
        if not self.is_on_device():
            self.numpy()[...] = source.numpy().reshape(self.shape())
            return
        content = source.to_onnxruntime() if source.is_on_device() else source.numpy()
        by_package("copy to the device", self.to_onnxruntime().update_inplace, (content,))

    def shape(self):
        """A tensor's sizes, as a list. Raises TypeError for any other value."""
        cdef Layout layout
        if not self.is_tensor() and self.is_sparse_tensor():
            return list(type_of(self).dimensions)
        read_tensor(self, &layout)
        return [layout.shape[axis] for axis in range(layout.rank)]

    @property
    def dtype(self):
        """The numpy dtype of a tensor."""
        cdef Layout layout
        read_tensor(self, &layout)
        return dtype_of(layout.element)

    def data_ptr(self):
        """The address of a tensor's first element, valid as long as this value."""
        cdef Layout layout
        read_tensor(self, &layout)
        return <size_t>layout.data

    def numpy(self):
        """A tensor as an array that shares its memory.

        Strings, packed types and tensors on a device are copied.
        """
        cdef Layout layout
        if self.array is not None:
            return self.array.view()
        if self.is_on_device():
            return by_package("copy from the device", self.to_onnxruntime().numpy, ())
        read_tensor(self, &layout)
        return view_of(self.owner, &layout)

    def to_python(self):
        """A copy of any value, as `OrtSession.run` would return it."""
        if self.is_on_device():
            return self.numpy()
        if not self.is_tensor() and self.is_sparse_tensor():
            return self.as_sparse_tensor()
        return to_python(self.owner.handle) if self.has_value() else None

    def __array__(self, dtype=None, copy=None):
        if copy is False and self.is_on_device():
            raise ValueError("a tensor on a device cannot be viewed without a copy")
        array = self.numpy()
        if copy is False and dtype is not None and dtype != array.dtype:
            raise ValueError(f"{array.dtype} cannot be viewed as {dtype} without a copy")
        return array.astype(array.dtype if dtype is None else dtype, copy=bool(copy))

    def __dlpack__(self, **request):
        if self.is_on_device():
            return self.to_onnxruntime().__dlpack__(stream=request.get("stream"))
        return dlpack.to_capsule(self.numpy(), request)

    def __dlpack_device__(self):
        return self.to_onnxruntime().__dlpack_device__() if self.is_on_device() else (1, 0)

    def __repr__(self):
        shape = f", shape={self.shape()}" if self.is_tensor() else ""
        return f"OrtValue({self.data_type()}{shape})"


# onnxruntime takes any object as a value if its class has this bare name, which a compiled class
# cannot have, and these private members.
class OrtValue(Value):
    """A tensor over a numpy or DLPack array, one of onnxruntime's values, or what a model returned.

    It shares an array's memory, unless the array holds strings or packed types, or is not
    contiguous, aligned and in native byte order.

    Args:
        data: An array, a DLPack tensor, or an OrtValue of either package.

    Example:
        >>> x = np.zeros((2, 3), np.float32)
        >>> value = ortcy.OrtValue(x)
        >>> value.data_type(), value.shape(), np.shares_memory(value.numpy(), x)
        ('tensor(float)', [2, 3], True)
    """

    __slots__ = ()
    _session = None

    def _get_c_value(self):
        return self.to_onnxruntime()._get_c_value()

    _ortvalue = property(_get_c_value)

    @property
    def _is_webgpu_buffer(self):
        return self.device_name() == "webgpu"
