"""A loaded model. Sessions unpickled from one original share it."""

cimport cython
from cpython.ref cimport Py_INCREF
from libc.stdint cimport uint64_t
from posix.dlfcn cimport RTLD_NOW, dlopen, dlsym
from posix.unistd cimport getpid

from ortcy._values.arrays cimport FLOAT, item_size
from ortcy._load.create cimport create_session
from ortcy._runtime.api cimport allocator, check, ort, take_string
from ortcy._runtime.signature cimport INITIALIZERS, INPUTS, OUTPUTS, read_metadata, read_side
from ortcy._values.stage cimport Stage
from ortcy._values.zipmap cimport Zipper

import os
from dataclasses import replace

from ortcy._dtypes import FIRST_ML_DTYPE, STRING, dtype_of
from ortcy._load.source import Source
from ortcy.errors import InputError
from ortcy.metadata import _ValueType

ctypedef int (*Trim)(size_t) noexcept nogil

cdef enum:
    LARGE_MODEL = 1 << 20
    INT64 = 7

cdef Trim malloc_trim = <Trim>dlsym(dlopen(NULL, RTLD_NOW), "malloc_trim")


cdef void return_free_memory(size_t model_size) noexcept:
    """Loading frees several times a model's size, which glibc would keep."""
    if model_size > LARGE_MODEL and malloc_trim != NULL:
        with nogil:
            malloc_trim(0)


@cython.final
cdef class Side:
    """The inputs or the outputs of a model."""

    def __cinit__(self, list declared):
        cdef Port* port
        self.names = [name for name, _ in declared]
        self.types = [kind for _, kind in declared]
        self.encoded_names = [name.encode() for name in self.names]
        self.positions = {name: position for position, name in enumerate(self.names)}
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
            if item_size(port.element) and port.element < FIRST_ML_DTYPE:
                port.numpy_type = dtype_of(port.element).num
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


@cython.final
@cython.no_gc_clear
cdef class Model:
    def __init__(self, prepared, options, token=None):
        self.prepared = prepared
        self.options = options
        self.token = token or os.urandom(16).hex()
        self.open(prepared.source)
        return_free_memory(prepared.original_size)

    def __dealloc__(self):
        if self.handle == NULL:
            return
        if self.process == getpid():
            with nogil:
                ort.ReleaseSession(self.handle)
        else:
            # Releasing would wait for ever for threads that only the parent has.
            Py_INCREF(self.domains)

    cdef int open(self, object source) except -1:
        cdef Domains domains = Domains()
        cdef OrtcyShortcut shortcut
        self.handle = create_session(source, self.options, domains, &shortcut)
        self.domains = domains
        self.process = getpid()
        self.shortcut = shortcut
        if self.inputs is None:
            self.read_signature()
        if not self.shortcut_applies():
            self.shortcut.run = NULL
        return 0

    cdef int read_signature(self) except -1:
        cdef Py_ssize_t position
        cdef Port* port
        inputs = read_side(self.handle, INPUTS)
        outputs = read_side(self.handle, OUTPUTS)
        zipmaps = self.prepared.zipmaps if self.options.zipmap else {}
        self.input_count = len(inputs)
        self.inputs = Side(inputs + read_side(self.handle, INITIALIZERS))
        self.outputs = Side(outputs)
        for position in range(len(self.inputs.names)):
            if position >= self.input_count:
                self.inputs.ports[position].optional = True
            elif not self.inputs.ports[position].optional:
                self.required_count = position + 1
        self.stages = [Stage() for _ in self.inputs.names]
        self.zippers = [None] * len(outputs)
        for position, name in enumerate(self.outputs.names):
            port = &self.outputs.ports[position]
            port.source = self.inputs.positions.get(name, -1)
            port.duplicate = self.outputs.positions[name] != position
            port.zipped = name in zipmaps
            if port.zipped:
                self.zippers[position] = Zipper(name, zipmaps[name])
                key = STRING if isinstance(zipmaps[name][0], str) else INT64
                scores = _ValueType("map", key, inner=_ValueType("tensor", FLOAT))
                self.outputs.types[position] = _ValueType("seq", inner=scores)
        return 0

    cdef bint shortcut_applies(self) except -1:
        cdef size_t position, slot
        route = self.prepared.route
        if route is None or self.shortcut.offers != 1 or self.options.needs_executor:
            return False
        if self.input_count != 1 or self.inputs.ports.size() != 1 or self.required_count != 1:
            return False
        if self.inputs.ports[0].element != self.shortcut.input_type:
            return False
        if len(route) != len(self.outputs.names):
            return False
        for position, (slot, cast) in enumerate(route):
            element = self.outputs.ports[position].element
            if slot >= self.shortcut.output_count or cast not in (0, element):
                return False
            if self.shortcut.output_types[slot] != element:
                return False
            self.outputs.ports[position].slot = slot
        return True

    cdef int reopen(self) except -1:
        """Replaces the inherited session, which is abandoned."""
        Py_INCREF(self.domains)
        self.options = replace(self.options, optimized_file_path=None)
        self.open(Source(self.prepared.source.self_contained()))
        self.stale = False
        return 0

    @property
    def has_shortcut(self):
        return self.shortcut.run != NULL

    def metadata(self):
        return read_metadata(self.handle)

    def end_profiling(self):
        cdef char* path
        check(ort.SessionEndProfiling(self.handle, allocator, &path))
        return take_string(path)

    def profiling_start_time_ns(self):
        cdef uint64_t time
        check(ort.SessionGetProfilingStartTimeNs(self.handle, &time))
        return time
