from ortcy._values.arrays cimport Owner


cdef class Value:
    cdef Owner owner
    cdef object array  # what the value was built over, or None
    cdef object twin  # the onnxruntime.OrtValue with the same content, once there is one

    cdef bint is_on_device(self) except -1

cdef Value adopt(Owner owner)
# One of the onnxruntime package's values or sparse tensors as a Value. Anything else as it is.
cdef object from_package(object value)
