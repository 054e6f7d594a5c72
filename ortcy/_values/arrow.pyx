"""Finds the memory of Arrow and polars columns through Arrow's C data interface."""

cimport cython
from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memcmp, memcpy, memset, strcmp

from ortcy._runtime.bundle cimport Cells, Format


cdef struct ArrowArrayStream:
    int (*get_schema)(ArrowArrayStream*, ArrowSchema*) noexcept
    int (*get_next)(ArrowArrayStream*, ArrowArray*) noexcept
    const char* (*get_last_error)(ArrowArrayStream*) noexcept
    void (*release)(ArrowArrayStream*) noexcept
    void* private_data

cdef struct ArrowType:
    const char* name
    Format format
    size_t size

cdef enum:
    TYPE_COUNT = 13

cdef ArrowType[TYPE_COUNT] TYPES = [
    ArrowType("f", Format.Float, 4), ArrowType("g", Format.Double, 8),
    ArrowType("U", Format.Text64, 8), ArrowType("u", Format.Text32, 4),
    ArrowType("vu", Format.TextViews, 16), ArrowType("b", Format.Bits, 0),
    ArrowType("l", Format.Int64, 8), ArrowType("i", Format.Int32, 4),
    ArrowType("s", Format.Int16, 2), ArrowType("c", Format.Int8, 1),
    ArrowType("I", Format.UInt32, 4), ArrowType("S", Format.UInt16, 2),
    ArrowType("C", Format.UInt8, 1),
]
cdef bytes EXTENSION_KEY = b"ARROW:extension:name"


cdef inline int32_t next_size(const char** cursor) noexcept:
    cdef int32_t size
    memcpy(&size, cursor[0], sizeof(size))
    cursor[0] += sizeof(size)
    return size


cdef bint is_extension(const ArrowSchema* schema) except -1:
    """Such a type has the format of its storage, but may mean anything, such as a period."""
    cdef const char* cursor = schema.metadata  # a count, then keys and values, each after its size
    cdef int32_t size
    for _ in range(0 if cursor == NULL else next_size(&cursor)):
        size = next_size(&cursor)
        if size == len(EXTENSION_KEY) and memcmp(cursor, <char*>EXTENSION_KEY, size) == 0:
            return True
        cursor += size
        size = next_size(&cursor)
        cursor += size
    return False


cdef bint describe(
    const ArrowSchema* schema, const ArrowArray* array, size_t first, size_t size, Cells* cells
) except -1:
    cdef size_t index = 0
    while index < TYPE_COUNT and strcmp(TYPES[index].name, schema.format) != 0:
        index += 1
    if index == TYPE_COUNT or is_extension(schema) or first + size > <size_t>array.length:
        return False
    cells.format, cells.stride, cells.size = TYPES[index].format, TYPES[index].size, size
    cells.first_bit = array.offset + first
    cells.data = array.buffers[1] + cells.first_bit * cells.stride
    cells.text = array.buffers + 2
    if array.null_count != 0:
        cells.valid = <const uint8_t*>array.buffers[0]
    return True


@cython.final
cdef class Chunks:
    def __dealloc__(self):
        cdef size_t index
        for index in range(self.arrays.size()):
            self.arrays[index].release(&self.arrays[index])
        if self.schema.release != NULL:
            self.schema.release(&self.schema)

    cdef bint list_pieces(self, Py_ssize_t place, vector[Piece]& pieces) except -1:
        if place >= self.schema.n_children:
            return False
        cdef const ArrowSchema* schema = &self.schema if place < 0 else self.schema.children[place]
        cdef const ArrowArray* chunk
        cdef const ArrowArray* array
        cdef Piece piece
        cdef size_t index
        for index in range(self.arrays.size()):
            chunk = &self.arrays[index]
            if chunk.length == 0:
                continue
            array = chunk if place < 0 else chunk.children[place]
            memset(&piece, 0, sizeof(Piece))
            if not describe(
                schema, array, 0 if place < 0 else chunk.offset, chunk.length, &piece.cells
            ):
                return False
            if schema.dictionary != NULL:
                array = array.dictionary
                if schema.dictionary.dictionary != NULL:
                    return False
                if not describe(schema.dictionary, array, 0, array.length, &piece.words):
                    return False
            pieces.push_back(piece)
        return not pieces.empty()


cdef inline int take(Chunks chunks, ArrowArray* array) except -1:
    """Moves `array`, as the interface allows: by copying it and marking the original released."""
    chunks.arrays.push_back(array[0])
    array.release = NULL
    chunks.rows += array.length
    return 0


cdef Chunks export(object source):
    cdef Chunks chunks = Chunks.__new__(Chunks)
    cdef ArrowSchema* schema
    cdef bint is_one_chunk = hasattr(source, "__arrow_c_array__")
    try:
        exported = source.__arrow_c_array__() if is_one_chunk else source.__arrow_c_stream__()
    except Exception:  # the general conversion may still read the columns that matter
        return None
    if is_one_chunk:
        schema = <ArrowSchema*>PyCapsule_GetPointer(exported[0], "arrow_schema")
        chunks.schema = schema[0]
        schema.release = NULL
        take(chunks, <ArrowArray*>PyCapsule_GetPointer(exported[1], "arrow_array"))
        return chunks
    cdef ArrowArrayStream* stream = <ArrowArrayStream*>PyCapsule_GetPointer(
        exported, "arrow_array_stream"
    )
    cdef ArrowArray array
    if stream.get_schema(stream, &chunks.schema) != 0:
        return None
    while stream.get_next(stream, &array) == 0:
        if array.release == NULL:
            return chunks
        take(chunks, &array)
    return None
