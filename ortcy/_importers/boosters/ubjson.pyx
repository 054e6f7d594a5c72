"""Universal Binary JSON, as XGBoost writes it. A typed array becomes a numpy array."""

cimport cython
cimport numpy as cnp
from cpython.object cimport PyObject, PyTypeObject
from cpython.ref cimport Py_INCREF
from libc.stdint cimport uint8_t, uint64_t

import numpy as np

from ortcy.errors import ModelError

cnp.import_array()

cdef extern from "numpy/arrayobject.h":
    cnp.ndarray PyArray_NewFromDescr(
        PyTypeObject*, cnp.dtype, int, cnp.npy_intp*, cnp.npy_intp*, void*, int, PyObject*
    )

cdef int DEEPEST = 32
cdef dict CODES = {"i": "i1", "U": "u1", "I": "i2", "l": "i4", "L": "i8", "d": "f4", "D": "f8"}
# By the byte that marks each.
cdef list DTYPES = [np.dtype(">" + CODES[x]) if x in CODES else None for x in map(chr, range(256))]


cdef inline uint64_t big_endian(const uint8_t* data, Py_ssize_t size) noexcept:
    cdef uint64_t value = 0
    cdef Py_ssize_t index
    for index in range(size):
        value = value << 8 | data[index]
    return value


@cython.final
@cython.internal
cdef class Reader:
    cdef bytes content
    cdef Py_ssize_t position

    cdef fault(self, str cause):
        return ModelError(f"it is damaged at byte {self.position:,}: {cause}")

    cdef const uint8_t* take(self, Py_ssize_t size) except NULL:
        if size > len(self.content) - self.position:
            raise self.fault("it ends too soon")
        self.position += size
        return <const uint8_t*><const char*>self.content + self.position - size

    cdef bint skips(self, uint8_t marker) except -1:
        if self.take(1)[0] == marker:
            return True
        self.position -= 1
        return False

    cdef cnp.dtype number_type(self):
        dtype = DTYPES[self.take(1)[0]]
        if dtype is None:
            raise self.fault("a number is expected")
        return dtype

    cdef Py_ssize_t count(self) except -1:
        cdef Py_ssize_t size = self.number_type().itemsize
        cdef uint64_t count = big_endian(self.take(size), size)
        if count > <uint64_t>(len(self.content) - self.position):
            raise self.fault("a length is beyond the file's end")
        return count

    cdef str text(self):
        cdef Py_ssize_t size = self.count()
        return (<const char*>self.take(size))[:size].decode("utf-8")

    cdef cnp.ndarray numbers(self, cnp.dtype dtype, cnp.npy_intp count):
        """Returns a view of the file's bytes."""
        cdef void* data = <void*>self.take(count * dtype.itemsize)
        Py_INCREF(dtype)  # the array takes this reference
        array = PyArray_NewFromDescr(
            <PyTypeObject*>cnp.ndarray, dtype, 1, &count, NULL, data, 0, NULL
        )
        cnp.set_array_base(array, self.content)
        return array

    cdef array(self, int depth):
        if self.skips(b"$"):
            dtype = self.number_type()
            if not self.skips(b"#"):
                raise self.fault("a typed array has no length")
            return self.numbers(dtype, self.count())
        if self.skips(b"#"):
            return [self.value(depth) for _ in range(self.count())]
        items = []
        while not self.skips(b"]"):
            items.append(self.value(depth))
        return items

    cdef value(self, int depth):
        if depth > DEEPEST:
            raise self.fault("it is nested too deeply")
        if self.skips(b"["):
            return self.array(depth + 1)
        if self.skips(b"S"):
            return self.text()
        if self.skips(b"{"):
            entries = {}
            while not self.skips(b"}"):
                key = self.text()
                entries[key] = self.value(depth + 1)
            return entries
        if self.skips(b"T"):
            return True
        if self.skips(b"F"):
            return False
        return None if self.skips(b"Z") else self.numbers(self.number_type(), 1).item()


def loads(bytes content not None):
    cdef Reader reader = Reader()
    reader.content = content
    return reader.value(0)
