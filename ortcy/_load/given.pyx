"""A copy of a caller's onnxruntime.SessionOptions, with all that it has no getter for."""

cimport cython
from libc.stdint cimport int64_t

cimport ortcy.capi as capi
from ortcy._runtime.later cimport OrtKeyValuePairs, Texts, later_api
from ortcy._runtime.package cimport handle_of, package_base
from ortcy._system.calls cimport as_path
from ortcy.capi cimport OrtStatus

from ortcy._system import encode_path
from ortcy.errors import OrtError


cdef bint refuses(const OrtApi* api, OrtStatus* status) noexcept:
    if status != NULL:
        api.ReleaseStatus(status)
    return status != NULL


cdef int check(const OrtApi* api, OrtStatus* status) except -1:
    if status == NULL:
        return 0
    message = api.GetErrorMessage(status).decode("utf-8", "replace")
    api.ReleaseStatus(status)
    raise OrtError(f"cannot read sess_options: {message}")


@cython.final
cdef class GivenOptions:
    """If it `applies`, sessions are created from it. Otherwise it can only be asked."""

    def __cinit__(self, original, bint applies):
        self.api = package_base().GetApi(capi.ORTCY_API_VERSION)
        self.later = later_api(package_base())
        cdef void* handle = handle_of(original, "SessionOptions")
        check(self.api, self.api.CloneSessionOptions(<OrtSessionOptions*>handle, &self.handle))
        self.original, self.applies = original, applies
        self.has_providers = hasattr(original, "has_providers") and original.has_providers()

    def __dealloc__(self):
        if self.handle != NULL:
            self.api.ReleaseSessionOptions(self.handle)

    cdef OrtSessionOptions* clone(self) except NULL:
        cdef OrtSessionOptions* copy
        check(self.api, self.api.CloneSessionOptions(self.handle, &copy))
        return copy

    def entries(self):
        """All configuration entries, or None if the runtime cannot list them."""
        cdef OrtKeyValuePairs* pairs
        cdef Texts keys, values
        cdef size_t count
        if self.later.GetSessionOptionsConfigEntries == NULL:
            return None
        check(self.api, self.later.GetSessionOptionsConfigEntries(self.handle, &pairs))
        try:
            self.later.GetKeyValuePairs(pairs, &keys, &values, &count)
            return {keys[i].decode(): values[i].decode() for i in range(count)}
        finally:
            self.later.ReleaseKeyValuePairs(pairs)

    def supplied(self, initializers):
        """The names in {name: its external file or None} whose values these options supply.

        The runtime refuses a name that comes twice, so each is offered to a scratch copy.
        """
        cdef const OrtApi* api = self.api
        cdef float number = 0
        cdef int64_t length = 1
        cdef size_t size = sizeof(number)
        cdef char* content = <char*>&number
        cdef const char* text
        cdef const capi.ORTCHAR_T* path
        cdef capi.OrtMemoryInfo* memory = NULL
        cdef capi.OrtValue* value = NULL
        cdef OrtSessionOptions* scratch = self.clone()
        files, names = set(), set()
        try:
            check(api, api.CreateCpuMemoryInfo(
                capi.OrtDeviceAllocator, capi.OrtMemTypeDefault, &memory
            ))
            check(api, api.CreateTensorWithDataAsOrtValue(
                memory, content, size, &length, 1, capi.ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, &value
            ))
            for file in set(initializers.values()) - {None}:
                encoded = encode_path(file)
                path = as_path(encoded)
                if refuses(api, self.later.AddExternalInitializersFromFilesInMemory(
                    scratch, &path, &content, &size, 1
                )):
                    files.add(file)
            for name, file in initializers.items():
                encoded = name.encode("utf-8", "surrogateescape")
                text = encoded
                if (
                    file in files
                    or refuses(api, api.AddInitializer(scratch, text, value))
                    or refuses(api, api.AddExternalInitializers(
                        scratch, &text, <const capi.OrtValue* const*>&value, 1
                    ))
                ):
                    names.add(name)
            return frozenset(names)
        finally:
            api.ReleaseSessionOptions(scratch)
            api.ReleaseValue(value)
            api.ReleaseMemoryInfo(memory)
