"""Builds custom-operator domains through OrtApi, from operators described as data."""

cimport cython
from libc.stdlib cimport calloc, free

from ortcy._runtime.api cimport check, error_from, load, open_library, ort, runtime
from ortcy._system.calls cimport as_path, find_symbol

import os

from ortcy._system import encode_path
from ortcy.errors import OrtError

ctypedef const OrtcyOpTable* (*GetTable)() noexcept nogil


@cython.no_gc_clear
cdef class Domains:
    """The operators of one session, which must be released before this object is.

    onnxruntime refuses a domain that comes twice, so operators from all sources are merged here.
    """

    def __cinit__(self):
        load()
        self.positions = {}
        self.owners = []

    def __dealloc__(self):
        for domain in self.domains:
            ort.ReleaseCustomOpDomain(domain)
        for op in self.ops:
            free(op)

    cdef int add(self, const OrtcyOpSpec* spec, object owner) except -1:
        cdef OrtCustomOpDomain* domain
        cdef bytes name = spec.domain
        if name not in self.positions:
            check(ort.CreateCustomOpDomain(spec.domain, &domain))
            self.domains.push_back(domain)
            self.positions[name] = self.domains.size() - 1
        cdef OrtcyOp* op = <OrtcyOp*>calloc(1, sizeof(OrtcyOp))
        if op == NULL:
            raise MemoryError
        self.ops.push_back(op)
        if owner is not None:
            self.owners.append(owner)
        ortcy_op_init(op, spec, runtime)
        return check(ort.CustomOpDomain_Add(self.domains[self.positions[name]], &op.base))

    cdef int add_library(self, OrtSessionOptions* options, object path, object names) except -1:
        cdef const OrtcyOpTable* table = NULL
        cdef int first = 0
        cdef size_t i
        cdef void* library = open_library(path, OrtError, "check the paths in custom_libs")
        cdef GetTable get_table = <GetTable>find_symbol(library, "ortcy_op_table")
        if get_table != NULL:
            table = get_table()
        if table != NULL:
            check(ortcy_claim_table(ort, options, table, &first))
            for i in range(table.count if first else 0):
                if names is None or table.specs[i].name.decode() in names:
                    self.add(&table.specs[i], None)
            return 0
        encoded = encode_path(path)
        cdef OrtStatus* status = ort.RegisterCustomOpsLibrary_V2(options, as_path(encoded))
        if status != NULL:
            raise error_from(status, OrtError, f"cannot register {os.fsdecode(path)}: ")
        return 0

    cdef int register(self, OrtSessionOptions* options) except -1:
        for domain in self.domains:
            check(ort.AddCustomOpDomain(options, domain))
        return 0


def operators_of(path):
    """The domain and name of each entry in the table of one of ortcy's own libraries."""
    cdef size_t i
    cdef void* library = open_library(path, OrtError, "reinstall ortcy")
    cdef GetTable get_table = <GetTable>find_symbol(library, "ortcy_op_table")
    cdef const OrtcyOpTable* table = NULL
    if get_table != NULL:
        table = get_table()
    if table == NULL:
        raise OrtError(f"{path} has no table of operators; reinstall ortcy")
    return [
        (table.specs[i].domain.decode(), table.specs[i].name.decode()) for i in range(table.count)
    ]
