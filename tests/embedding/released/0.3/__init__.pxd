from ortcy.buffers cimport (
    matrix_at, matrix_of, no_buffer, raw_buffer, tensor_at, vector_at, vector_of,
)
from ortcy.session cimport Binding, Buffer, CompiledMethod, OrtSession
