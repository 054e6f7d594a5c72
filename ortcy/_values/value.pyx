"""OrtValue: a value as the runtime holds it."""

cimport cython

from ortcy._values.arrays cimport (
    STRING, Layout, from_array, item_size, own, plain, read_layout, to_python, view_of,
)
from ortcy._runtime.api cimport check, load, ort
from ortcy._runtime.signature cimport take_type
from ortcy.capi cimport OrtTypeInfo

import numpy as np

from ortcy._dtypes import code_of, dtype_of
from ortcy._values import dlpack
from ortcy._values.faults import input_error
from ortcy.errors import InputError


cdef OrtValue adopt(Owner owner):
    cdef OrtValue value = OrtValue.__new__(OrtValue)
    value.owner = owner
    return value


cdef int read_tensor(OrtValue value, Layout* layout) except -1:
    if not value.is_tensor():
        raise TypeError(f"this OrtValue is {value.data_type()}, not a tensor; use to_python()")
    return read_layout(value.owner.handle, layout)


cdef object as_array(object data):
    if isinstance(data, np.ma.MaskedArray):
        raise ValueError("it has a mask; fill it first")
    if hasattr(data, "__dlpack__") and not isinstance(data, (np.ndarray, OrtValue)):
        return dlpack.to_array(data)
    array = np.asarray(data)
    if array.dtype.kind in "SU" and not isinstance(data, np.ndarray):
        return np.array(data, object)  # numpy would have turned None and NaN into text
    return array


@cython.final
cdef class OrtValue:
    """A tensor over a numpy or DLPack array, or any value that a model returned.

    It shares the array's memory, unless the array holds strings or packed types, or is not
    contiguous, aligned and in native byte order.
    """

    def __init__(self, data):
        cdef int element
        if self.owner is not None:
            raise TypeError("an OrtValue cannot be initialised twice")
        load()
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
    def ortvalue_from_numpy(numpy_obj, device_type="cpu", device_id=0):
        """An OrtValue over a numpy array, by onnxruntime's name. The device must be the CPU."""
        if device_type != "cpu":
            raise InputError(f"an OrtValue is in main memory; pass 'cpu', not {device_type!r}")
        return OrtValue(numpy_obj)

    @staticmethod
    def from_dlpack(data):
        """An OrtValue over a DLPack tensor in main memory, such as PyTorch's."""
        return OrtValue(data)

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

    def data_type(self):
        """The type as ONNX writes it, such as "tensor(float)"."""
        cdef OrtTypeInfo* info
        if not self.has_value():
            return "optional()"
        check(ort.GetTypeInfo(self.owner.handle, &info))
        return str(take_type(info))

    def shape(self):
        """A tensor's sizes, as a list. Raises TypeError for any other value."""
        cdef Layout layout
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
        """A tensor as an array that shares its memory. Strings and packed types are copied."""
        cdef Layout layout
        if self.array is not None:
            return self.array.view()
        read_tensor(self, &layout)
        return view_of(self.owner, &layout)

    def to_python(self):
        """A copy of any value, as `OrtSession.run` would return it."""
        return to_python(self.owner.handle) if self.has_value() else None

    def __array__(self, dtype=None, copy=None):
        array = self.numpy()
        if copy is False and dtype is not None and dtype != array.dtype:
            raise ValueError(f"{array.dtype} cannot be viewed as {dtype} without a copy")
        return array.astype(array.dtype if dtype is None else dtype, copy=bool(copy))

    def __dlpack__(self, **request):
        return dlpack.to_capsule(self.numpy(), request)

    def __dlpack_device__(self):
        return 1, 0

    def __repr__(self):
        shape = f", shape={self.shape()}" if self.is_tensor() else ""
        return f"OrtValue({self.data_type()}{shape})"
