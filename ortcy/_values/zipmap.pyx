"""ZipMap, straight into Python's dicts."""

cimport cython
from cpython.mem cimport PyMem_Free, PyMem_Malloc

from ortcy.errors import OrtError


@cython.final
cdef class Zipper:
    def __cinit__(self, str output, labels):
        order = sorted(range(len(labels)), key=labels.__getitem__)  # as onnxruntime's maps are
        self.output = output
        self.keys = tuple([labels[column] for column in order])
        self.template = dict.fromkeys(self.keys)
        self.columns = <Py_ssize_t*>PyMem_Malloc(len(order) * sizeof(Py_ssize_t))
        if self.columns == NULL:
            raise MemoryError
        for position, column in enumerate(order):
            self.columns[position] = column

    def __dealloc__(self):
        PyMem_Free(self.columns)

    @cython.boundscheck(False)
    @cython.wraparound(False)
    @cython.cdivision(True)
    cdef list zip(self, const float* scores, size_t count, size_t width):
        """One dict for each `width` of the `count` scores."""
        cdef size_t row, key
        if width != <size_t>len(self.keys):
            raise OrtError(
                f"the ZipMap of output {self.output!r} has {len(self.keys)} labels, "
                f"and was given {width} scores a row"
            )
        cdef list rows = []
        cdef dict entries
        for row in range(count // width):
            entries = self.template.copy()
            for key in range(width):
                entries[self.keys[key]] = scores[row * width + self.columns[key]]
            rows.append(entries)
        return rows
