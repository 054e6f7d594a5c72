"""A loaded model. Sessions unpickled from one original share it."""

cimport cython
from cpython.ref cimport Py_INCREF
from libc.stdint cimport uint64_t

from ortcy._load.create cimport create_session
from ortcy._load.plan cimport make_plan
from ortcy._runtime.api cimport allocator, check, ort, take_string
from ortcy._runtime.bundle cimport Offers
from ortcy._runtime.signature cimport INITIALIZERS, INPUTS, OUTPUTS, read_metadata, read_side
from ortcy._system.calls cimport process_id, trim_heap
from ortcy._values.arrays cimport FLOAT, INT64, STRING
from ortcy._values.side cimport Port
from ortcy._values.stage cimport Stage
from ortcy._values.zipmap cimport Zipper

import os
from dataclasses import replace

from ortcy._load.prepare import Prepared
from ortcy._load.session_options import registers_kernels
from ortcy._load.source import Source
from ortcy.metadata import _ValueType

cdef enum:
    LARGE_MODEL = 1 << 20


cdef void return_free_memory(size_t model_size) noexcept:
    """Loading frees several times a model's size."""
    if model_size > LARGE_MODEL:
        with nogil:
            trim_heap()


@cython.final
@cython.no_gc_clear
cdef class Model:
    def __init__(self, prepared, options, token=None):
        self.prepared = prepared
        self.options = options
        self.token = token or os.urandom(16).hex()
        self.captured = {} if options.captures else None
        self.open(prepared.source)
        return_free_memory(prepared.original_size)

    def __dealloc__(self):
        if self.handle == NULL:
            return
        if self.process == process_id():
            with nogil:
                ort.ReleaseSession(self.handle)
        else:
            # In a forked child, releasing would wait for ever for the parent's threads.
            Py_INCREF(self.domains)

    cdef int open(self, object source) except -1:
        cdef Domains domains = Domains()
        cdef Offers offers
        self.handle = create_session(source, self.options, domains, &offers)
        self.domains = domains
        self.has_kernels = not domains.ops.empty() or registers_kernels(self.options.given)
        self.process = process_id()
        if self.inputs is None:
            self.read_signature()
        self.plan, route = None, self.prepared.route
        if route is not None and offers.count == 1 and not self.options.needs_executor:
            has_threads = self.options.intra_op_num_threads != 1
            self.plan = make_plan(offers.last, self.inputs, self.outputs, route, has_threads)
        if self.prepared.network is not None and not self.options.needs_executor:
            self.open_program(self.prepared.network)
        return 0

    cdef int open_program(self, object network) except -1:
        route = tuple([(position, 0) for position in range(len(self.outputs.names))])
        options = network.options_for_program(self.options)
        self.program = Model(Prepared(Source(network.program), route=route), options)
        if self.program.plan is not None:
            self.plan = make_plan(
                self.program.plan.kernel, self.inputs, self.outputs, route,
                self.program.plan.has_threads
            )
        if self.plan is not None:
            most_rows = network.most_rows(self.options.intra_op_num_threads)
            self.plan.most_rows = min(self.plan.most_rows, <size_t>most_rows)
            self.plan.is_brief = network.is_brief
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

    cdef int reopen(self) except -1:
        """In a forked child: loads the model again, and never releases the inherited session."""
        Py_INCREF(self.domains)
        self.options = replace(self.options, optimized_file_path=None)
        self.open(self.prepared.source.as_loaded())
        self.stale = False
        return 0

    @property
    def has_plan(self):
        return self.plan is not None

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
