"""Reads frames in place: pandas by its blocks, and the others as Arrow."""

cimport cython
cimport numpy as cnp
from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t
from libc.string cimport memcpy, memset

from ortcy._runtime.bundle cimport Cells, Format
from ortcy._values.arrow cimport Chunks, export
from ortcy._values.columns cimport cells_of
from ortcy._values.shapes cimport FRAME_COLUMN, WHOLE_FRAME

cnp.import_array()

cdef enum Backing:
    OTHER
    ARROW
    CATEGORIES
    MASKED
    OBJECTS

cdef dict BACKINGS = {
    "ArrowExtensionArray": ARROW, "ArrowStringArray": ARROW, "Categorical": CATEGORIES,
    "BooleanArray": MASKED, "FloatingArray": MASKED, "IntegerArray": MASKED, "StringArray": OBJECTS,
}

cdef object UNREADABLE = object()
cdef dict backings = {}  # by class

cdef union Element:
    float single
    double real
    int64_t int64
    int32_t int32
    int16_t int16
    int8_t int8
    uint32_t uint32
    uint16_t uint16
    uint8_t uint8
    void* pointer
    int32_t[4] view


cdef inline bint bit(const void* bits, size_t index) noexcept:
    return (<const uint8_t*>bits)[index >> 3] >> (index & 7) & 1


cdef inline Element load(const char* address, size_t size) noexcept:
    cdef Element element
    memcpy(&element, address, size)
    return element


cdef object value_at(const Cells* cells, size_t index):
    cdef const char* data = cells.data + <Py_ssize_t>index * cells.stride
    cdef Format format = cells.format
    cdef Element element
    if cells.valid != NULL and not bit(cells.valid, cells.first_bit + index):
        return None
    if cells.mask != NULL and cells.mask[<Py_ssize_t>index * cells.mask_stride]:
        return None
    if format == Format.Double:
        return load(data, 8).real
    if format == Format.Float:
        return load(data, 4).single
    if format == Format.Int64:
        return load(data, 8).int64
    if format == Format.Int32 or format == Format.UInt32:
        return load(data, 4).int32 if format == Format.Int32 else <int64_t>load(data, 4).uint32
    if format == Format.Int16 or format == Format.UInt16:
        return load(data, 2).int16 if format == Format.Int16 else <int32_t>load(data, 2).uint16
    if format == Format.Int8 or format == Format.UInt8:
        return load(data, 1).int8 if format == Format.Int8 else <int32_t>load(data, 1).uint8
    if format == Format.Bool or format == Format.Bits:
        return data[0] != 0 if format == Format.Bool else bit(cells.data, cells.first_bit + index)
    if format == Format.Objects:
        element = load(data, sizeof(void*))
        return None if element.pointer == NULL else <object>element.pointer
    cdef int64_t begin, size
    if format == Format.TextViews:  # a size, then 12 bytes of text or else a buffer and an offset
        element = load(data, 16)
        size = element.view[0]
        data = data + 4 if size <= 12 else cells.text[element.view[2]] + element.view[3]
        return PyUnicode_DecodeUTF8(data, size, "surrogateescape")
    if format == Format.Text64:
        begin, size = load(data, 8).int64, load(data + 8, 8).int64 - load(data, 8).int64
    else:
        begin, size = load(data, 4).int32, load(data + 4, 4).int32 - load(data, 4).int32
    return PyUnicode_DecodeUTF8(cells.text[0] + begin, size, "surrogateescape")


cdef inline bint add(
    Table table, Sources sources, size_t input, size_t column, Py_ssize_t index
) except -1:
    table.pieces.clear()
    if <size_t>index >= table.width or not table.find(index):
        return False
    return sources.add(input, column, table.pieces.data(), table.pieces.size())


cdef class Table:
    cdef bint find(self, size_t index) except -1:
        return False

    cdef bint read_whole(self, Sources sources, size_t input, list indices) except -1:
        cdef Py_ssize_t column, index, width = self.width if indices is None else len(indices)
        if not sources.open(input, WHOLE_FRAME, self.rows, width):
            return False
        for column in range(width):
            index = column if indices is None else indices[column]
            if not add(self, sources, input, column, index):
                return False
        return True

    cdef bint read_column(self, Sources sources, size_t input, Py_ssize_t index) except -1:
        if not sources.open(input, FRAME_COLUMN, self.rows, 1):
            return False
        return add(self, sources, input, 0, index)

    cdef object first_value(self, size_t index):
        cdef int64_t word
        self.pieces.clear()
        if not self.find(index):
            return UNREADABLE
        cdef Piece* piece = self.pieces.data()
        if piece.cells.format == Format.Unknown or piece.cells.size == 0:
            return UNREADABLE
        value = value_at(&piece.cells, 0)
        if piece.words.format == Format.Unknown or value is None:
            return value
        if not -1 <= (word := value) < <int64_t>piece.words.size:  # pandas' null is -1
            return UNREADABLE
        return None if word == -1 else value_at(&piece.words, word)

    @cython.boundscheck(False)
    @cython.wraparound(False)
    cdef list first_row(self, list indices):
        cdef list cells = [None] * len(indices)
        cdef Py_ssize_t position, index
        for position in range(len(cells)):
            index = indices[position]
            cell = self.first_value(index) if <size_t>index < self.width else UNREADABLE
            if cell is UNREADABLE or cnp.PyArray_Check(cell):
                return None
            cells[position] = cell
        return cells


@cython.final
cdef class _PolarsRow(Table):
    """One row of polars is quicker to copy than to export."""

    cdef tuple cells

    def __cinit__(self, tuple cells):
        self.cells, self.rows, self.width = cells, 1, len(cells)

    cdef object first_value(self, size_t index):
        return self.cells[index]


@cython.final
cdef class _ArrowTable(Table):
    cdef Chunks chunks

    def __cinit__(self, Chunks chunks not None):
        self.chunks, self.rows, self.width = chunks, chunks.rows, chunks.schema.n_children

    cdef bint find(self, size_t index) except -1:
        return self.chunks.list_pieces(index, self.pieces)


cdef Backing backing_of(object values) except *:
    """Only pandas' own classes count: a subclass may give its storage another meaning."""
    kind = type(values)
    if (backing := backings.get(kind)) is None:
        is_of_pandas = kind.__module__.partition(".")[0] == "pandas"
        backing = backings[kind] = BACKINGS.get(kind.__name__, OTHER) if is_of_pandas else OTHER
    return backing


cdef bint find_vector(object array, Cells* cells, list kept) except -1:
    if not cnp.PyArray_CheckExact(array) or cnp.PyArray_NDIM(<cnp.ndarray>array) != 1:
        return False
    kept.append(array)
    cells[0] = cells_of(<cnp.ndarray>array, 0)
    return cells.format != Format.Unknown


cdef bint find_words(_PandasTable table, object categories, size_t index) except -1:
    """Exporting categories takes longer than a small run, and the next frame often shares them."""
    values = getattr(categories, "_data", None)
    if backing_of(values) != ARROW:
        return find_pandas(table, values, index)
    words = getattr(values, "_pa_array", None)  # which never changes
    cdef tuple last = table.dictionaries.get(index)
    if last is None or last[0] is not words:
        last = table.dictionaries[index] = (words, export(words))
    table.kept.append(last)
    return last[1] is not None and (<Chunks>last[1]).list_pieces(-1, table.pieces)


cdef bint find_pandas(_PandasTable table, object values, size_t index) except -1:
    """For the array behind one column, or behind its categories."""
    cdef list kept = table.kept
    cdef Piece piece
    cdef Cells mask
    cdef Chunks chunks
    cdef Backing backing = backing_of(values)
    memset(&piece, 0, sizeof(Piece))
    if backing == ARROW:
        chunks = export(getattr(values, "_pa_array", None))
        kept.append(chunks)
        return chunks is not None and chunks.list_pieces(-1, table.pieces)
    if backing == CATEGORIES:
        if not find_words(table, values._dtype._categories, index):
            return False
        if table.pieces.size() != 1 or table.pieces[0].words.format != Format.Unknown:
            return False
        piece.words = table.pieces[0].cells
        table.pieces.clear()
    if backing == MASKED:
        if not find_vector(getattr(values, "_mask", None), &mask, kept):
            return False
        values = getattr(values, "_data", None)
    elif backing != OTHER:
        values = getattr(values, "_ndarray", None)
    if not find_vector(values, &piece.cells, kept):
        return False
    if backing == MASKED:
        if mask.format != Format.Bool or mask.size != piece.cells.size:
            return False
        piece.cells.mask, piece.cells.mask_stride = mask.data, mask.stride
    table.pieces.push_back(piece)
    return True


@cython.final
@cython.no_gc
cdef class _PandasTable(Table):
    """pandas keeps columns of one numpy dtype as the rows of a block, and others each alone."""

    cdef list blocks  # their values
    cdef cnp.ndarray block_of, row_of  # by column
    cdef list kept  # what owns the memory of the pieces
    cdef dict dictionaries

    def __cinit__(self, manager, dict dictionaries):
        self.blocks = [block.values for block in manager.blocks]
        self.block_of, self.row_of = block_numbers(manager, False), block_numbers(manager, True)
        self.width = min(cnp.PyArray_DIM(self.block_of, 0), cnp.PyArray_DIM(self.row_of, 0))
        self.kept, self.dictionaries = [], dictionaries
        first = self.blocks[0] if self.blocks else None
        if cnp.PyArray_CheckExact(first) and cnp.PyArray_NDIM(<cnp.ndarray>first) == 2:
            self.rows = cnp.PyArray_DIM(<cnp.ndarray>first, 1)
        else:
            self.rows = len(manager.axes[1])

    cdef bint find(self, size_t index) except -1:
        cdef Py_ssize_t row = (<cnp.npy_intp*>cnp.PyArray_DATA(self.row_of))[index]
        values = self.blocks[(<cnp.npy_intp*>cnp.PyArray_DATA(self.block_of))[index]]
        if not cnp.PyArray_CheckExact(values):
            return find_pandas(self, values, index)
        cdef cnp.ndarray block = <cnp.ndarray>values
        if cnp.PyArray_NDIM(block) != 2 or not 0 <= row < cnp.PyArray_DIM(block, 0):
            return False
        self.pieces.resize(1)
        self.pieces[0].cells = cells_of(block, 1)
        self.pieces[0].cells.data += row * cnp.PyArray_STRIDE(block, 0)
        return True

    cdef object first_value(self, size_t index):
        # Fast path: numpy reads a number or an object sooner than a column can be described.
        cdef Py_ssize_t row = (<cnp.npy_intp*>cnp.PyArray_DATA(self.row_of))[index]
        values = self.blocks[(<cnp.npy_intp*>cnp.PyArray_DATA(self.block_of))[index]]
        if not cnp.PyArray_CheckExact(values):
            return Table.first_value(self, index)
        cdef cnp.ndarray block = <cnp.ndarray>values
        if cnp.PyArray_NDIM(block) != 2 or not 0 <= row < cnp.PyArray_DIM(block, 0):
            return UNREADABLE
        cdef bint is_plain = cnp.PyArray_ISNUMBER(block) or cnp.PyArray_ISOBJECT(block)
        if not is_plain or cnp.PyArray_DIM(block, 1) == 0:
            return UNREADABLE
        return cnp.PyArray_GETITEM(block, <char*>cnp.PyArray_GETPTR2(block, row, 0))

    cdef bint read_whole(self, Sources sources, size_t input, list indices) except -1:
        cdef Py_ssize_t index
        cdef bint is_one_array = len(self.blocks) == 1 and cnp.PyArray_CheckExact(self.blocks[0])
        for index in range(<Py_ssize_t>self.width):
            is_one_array &= (<cnp.npy_intp*>cnp.PyArray_DATA(self.row_of))[index] == index
        if is_one_array and indices is None:
            return sources.read(input, self.blocks[0].T, WHOLE_FRAME)
        return Table.read_whole(self, sources, input, indices)


cdef cnp.ndarray block_numbers(object manager, bint of_rows):
    numbers = manager._blklocs if of_rows else manager._blknos
    if numbers is None:  # the properties compute them
        numbers = manager.blklocs if of_rows else manager.blknos
    cdef cnp.ndarray vector = <cnp.ndarray?>numbers
    if cnp.PyArray_NDIM(vector) == 1 and cnp.PyArray_ISCARRAY_RO(vector):
        if cnp.PyArray_TYPE(vector) == cnp.NPY_INTP:
            return vector
    return cnp.PyArray_FROMANY(vector, cnp.NPY_INTP, 1, 1, cnp.NPY_ARRAY_IN_ARRAY)


cdef Table open_pandas(object frame, dict dictionaries):
    return _PandasTable.__new__(_PandasTable, frame._mgr, dictionaries)


cdef Table open_polars(object frame):
    inner = getattr(frame, "_df", None)
    if hasattr(inner, "row_tuple") and inner.height() == 1:
        return _PolarsRow.__new__(_PolarsRow, inner.row_tuple(0))
    return open_arrow(frame)


cdef Table open_arrow(object frame):
    cdef Chunks chunks = export(frame)
    return None if chunks is None else _ArrowTable(chunks)
