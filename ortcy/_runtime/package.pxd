from ortcy._runtime.later cimport LaterApi
from ortcy.capi cimport OrtApiBase


# The runtime inside the onnxruntime package. It is the one that ortcy calls if `is_shared()`.
cdef const OrtApiBase* package_base() except NULL
# The later calls of the runtime that ortcy calls.
cdef const LaterApi* later() except NULL
# The C API's handle for an instance of the package's compiled class of that name.
cdef void* handle_of(object instance, str kind) except NULL
# Whether the package's OrtValues and ortcy's can share their content.
cdef bint shares_values() except -1
