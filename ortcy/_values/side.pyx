"""What a model declares about its inputs, or about its outputs."""

cimport cython

from ortcy._values.arrays cimport item_size

from ortcy import _dtypes
from ortcy.errors import InputError


@cython.final
cdef class Side:
    """The inputs or the outputs of a model."""

    def __cinit__(self, list declared):
        cdef Port* port
        self.names = [name for name, _ in declared]
        self.types = [kind for _, kind in declared]
        self.encoded_names = [name.encode() for name in self.names]
        self.positions = {name: position for position, name in enumerate(self.names)}
        self.last_names = list(self.names)
        self.last_positions = [self.positions[name] for name in self.names]
        self.ports.resize(len(declared))
        self.shapes.resize(len(declared))
        for position in range(len(declared)):
            kind = self.types[position].present
            for size in kind.dimensions:
                self.shapes[position].push_back(size if isinstance(size, int) else -1)
            port = &self.ports[position]
            port.name = self.encoded_names[position]
            port.element = kind.element if kind.kind == "tensor" else 0
            port.numpy_type = -1
            if item_size(port.element) and port.element < _dtypes.FIRST_ML_DTYPE:
                port.numpy_type = _dtypes.dtype_of(port.element).num
            port.rank = self.shapes[position].size()
            port.shape = self.shapes[position].data()
            port.optional = self.types[position].kind == "optional"
            port.source = -1

    cdef str describe(self, Py_ssize_t position):
        kind = self.types[position]
        sizes = ["?" if size is None else str(size) for size in kind.present.dimensions]
        return f"{kind} [{', '.join(sizes)}]" if sizes else str(kind)

    cdef Py_ssize_t find(self, object name, str role) except -1:
        position = self.positions.get(name) if isinstance(name, str) else None
        if position is None:
            raise InputError(f"the model has no {role} {name!r:.80}; it has {self.names!r:.1000}")
        return position

    @cython.boundscheck(False)
    @cython.wraparound(False)
    cdef Py_ssize_t find_again(self, object name, Py_ssize_t turn) except -1:
        cdef bint is_listed = turn < len(self.last_names)
        if is_listed and self.last_names[turn] is name:
            return self.last_positions[turn]
        cdef Py_ssize_t position = self.find(name, "input")
        if is_listed and type(name) is str:  # freeing a subclass could let another thread run
            self.last_names[turn], self.last_positions[turn] = name, position
        return position
