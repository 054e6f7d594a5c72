"""Describes a caller's values to a kernel where they lie, for a direct call."""

cimport cython
from cpython.exc cimport PyErr_Clear
from cpython.ref cimport PyObject
from libc.stddef cimport ptrdiff_t
from libc.string cimport memset, strlen

from ortcy._runtime.bundle cimport Format, Storage, library, string_view
from ortcy._values.arrays cimport DOUBLE, FLOAT, INT32, MAX_RANK, STRING, new_array
from ortcy._values.scalars cimport is_missing, read_number
from ortcy._values.shapes cimport ARRAY, FRAME_COLUMN, coerce_shape, fits

from ortcy._values.frames import library_of
from ortcy._values.sparse import checked_rows

cnp.import_array()

cdef extern from "Python.h":
    # These take a bare pointer, and leave a failure to their caller.
    bint is_str "PyUnicode_Check"(PyObject* item)
    const char* as_utf8 "PyUnicode_AsUTF8AndSize"(PyObject* item, Py_ssize_t* size)

cdef enum:
    MOST_CODES = 1 << 18  # encoded at a time, which takes a few milliseconds under the GIL
    MOST_TEXTS = 1 << 14  # copied at a time, for a kernel that takes the text itself
    IS_NULL = -1  # the sizes that `text_of` gives for None, and for any other missing value
    IS_NAN = -2


cdef const char* text_of(void* item, ptrdiff_t* size) noexcept:
    if item == NULL or not is_str(<PyObject*>item):
        size[0] = 0
        if item != NULL and is_missing(<object>item):
            size[0] = IS_NULL if item == <void*>None else IS_NAN
        return NULL
    cdef const char* text = as_utf8(<PyObject*>item, <Py_ssize_t*>size)
    if text == NULL:  # a lone surrogate
        PyErr_Clear()
        size[0] = 0
    return text


cdef inline Format format_of(cnp.ndarray array) noexcept:
    cdef int number = cnp.PyArray_TYPE(array)
    if not cnp.PyArray_ISBEHAVED_RO(array):
        return Format.Unknown
    if number == cnp.NPY_FLOAT:
        return Format.Float
    if number == cnp.NPY_DOUBLE:
        return Format.Double
    if number == cnp.NPY_OBJECT:
        return Format.Objects
    if number == cnp.NPY_BOOL:
        return Format.Bool
    cdef size_t size = cnp.PyArray_ITEMSIZE(array)
    if cnp.PyTypeNum_ISSIGNED(number):
        if size > 2:
            return Format.Int64 if size == 8 else Format.Int32
        return Format.Int16 if size == 2 else Format.Int8
    if cnp.PyTypeNum_ISUNSIGNED(number) and size < 8:
        return Format.UInt32 if size == 4 else Format.UInt16 if size == 2 else Format.UInt8
    return Format.Unknown


cdef Cells cells_of(cnp.ndarray array, int axis) noexcept:
    cdef Cells cells
    memset(&cells, 0, sizeof(Cells))
    cells.format, cells.data = format_of(array), <const char*>cnp.PyArray_DATA(array)
    cells.size, cells.stride = cnp.PyArray_DIM(array, axis), cnp.PyArray_STRIDE(array, axis)
    return cells


cdef inline bint suits(const Cells* cells, int element) noexcept:
    if element == STRING:
        return cells.holds_text()
    return cells.holds_numbers() and (element in (FLOAT, DOUBLE) or not cells.holds_floats())


cdef inline void place(Sources self, size_t input, Column* slot, Column column) noexcept:
    cdef int element = self.kernel.inputs[input].type
    slot[0] = column
    if column.storage == Storage.Double and element == FLOAT:
        self.call.narrows = True
    if column.storage == Storage.Int64 and element == INT32:
        self.call.narrows = True


cdef inline Column* slot_of(Sources self, size_t input, size_t column) noexcept:
    if self.matrices[input].columns == NULL:
        return &self.matrices[input].first
    return &self.columns[input][column]


cdef inline Matrix* start(
    Sources self, size_t input, Origin origin, int rank, const int64_t* shape
) noexcept:
    """An empty matrix in the shape that the input reads `shape` as, or NULL."""
    cdef const Port* port = &self.side.ports[input]
    cdef int64_t[MAX_RANK] coerced
    if not fits(port, rank, shape):
        rank = coerce_shape(port, origin, rank, shape, coerced)
        shape = coerced
    if not takes_rank(port, rank) or shape[0] == 0 or (input and <size_t>shape[0] != self.rows):
        return NULL
    cdef size_t width = shape[1] if rank == 2 else 1
    if not self.kernel.inputs[input].min_width <= width <= self.kernel.inputs[input].max_width:
        return NULL
    cdef Matrix* matrix = &self.matrices[input]
    memset(matrix, 0, sizeof(Matrix))
    self.rows, matrix.width, matrix.first.storage = shape[0], width, Storage.Float
    return matrix


cdef inline int separate_columns(Sources self, size_t input) except -1:
    cdef Matrix* matrix = &self.matrices[input]
    if matrix.width > 1:
        self.columns[input].assign(matrix.width, matrix.first)
        matrix.columns = self.columns[input].data()
    return 0


cdef inline bint read_text(Sources self, size_t input, void* item) noexcept:
    cdef ptrdiff_t size
    cdef const char* text = text_of(item, &size)
    if text == NULL:
        if size == 0 or self.null_text == NULL:
            return False
        text = self.null_text + (strlen(self.null_text) + 1 if size == IS_NAN else 0)
        size = strlen(text)
    cdef int32_t* code = <int32_t*>&self.scalars[input]
    point_at(&self.matrices[input].first, code, Storage.Int32, sizeof(int32_t))
    return library.encode_one(self.call, input, 0, string_view(text, size), code)


cdef inline void point_at(Column* column, void* data, Storage storage, size_t size) noexcept:
    column.data, column.stride, column.storage = <const char*>data, size, storage


cdef bint read_scalar(Sources self, size_t input, object value) except -1:
    cdef int element = self.kernel.inputs[input].type
    cdef int64_t[2] shape = [1, 1]
    cdef int rank = 2 if self.side.ports[input].rank == 2 else 0  # which spares the coercion
    cdef Matrix* matrix = start(self, input, ARRAY, rank, shape)
    if matrix == NULL:
        return False
    if element == STRING:
        return read_text(self, input, <void*>value)
    matrix.column_stride = 4 if element in (FLOAT, INT32) else 8
    point_at(&matrix.first, &self.scalars[input], <Storage>element, matrix.column_stride)
    return read_number(value, element, &self.scalars[input])


cdef bint read_array(Sources self, size_t input, cnp.ndarray array, Origin origin) except -1:
    cdef int rank = cnp.PyArray_NDIM(array), element = self.kernel.inputs[input].type
    if not 1 <= rank <= 2:
        return False
    cdef Matrix* matrix = start(self, input, origin, rank, <int64_t*>cnp.PyArray_DIMS(array))
    if matrix == NULL:
        return False
    cdef Cells cells
    cells.format = format_of(array)
    cells.valid = NULL
    cells.mask = NULL
    if not suits(&cells, element):
        return False
    cells.data = <const char*>cnp.PyArray_DATA(array)
    if element == STRING and self.rows == 1 == matrix.width:
        return read_text(self, input, (<void**>cells.data)[0])

    # Coercion may have added or dropped an axis of size 1, whose stride means nothing.
    cdef ptrdiff_t size = cnp.PyArray_ITEMSIZE(array)
    cdef int row_axis = <size_t>cnp.PyArray_DIM(array, 0) != self.rows
    matrix.column_stride = cnp.PyArray_STRIDE(array, rank - 1) if matrix.width > 1 else size
    cells.stride = cnp.PyArray_STRIDE(array, row_axis) if self.rows > 1 else size * matrix.width
    if cells.is_column():
        place(self, input, &matrix.first, cells.column())
        return True

    cdef Piece piece
    cdef size_t column
    memset(&piece, 0, sizeof(Piece))
    piece.cells.format, piece.cells.size, piece.cells.stride = cells.format, self.rows, cells.stride
    separate_columns(self, input)
    for column in range(matrix.width):
        piece.cells.data = cells.data + <ptrdiff_t>column * matrix.column_stride
        self.add(input, column, &piece, 1)
    return True


cdef bint read_sparse(Sources self, size_t input, object value) except -1:
    cdef int element = self.kernel.inputs[input].type
    if element == STRING or len(value.shape) != 2 or self.side.ports[input].rank == 1:
        return False
    cdef int64_t[2] shape = value.shape
    if start(self, input, ARRAY, 2, shape) == NULL:
        return False
    matrix = checked_rows(value)
    cdef cnp.ndarray offsets = matrix.indptr, indices = matrix.indices, values = matrix.data
    cdef SparseInput sparse
    sparse.input, sparse.values = input, cells_of(values, 0)
    sparse.offsets, sparse.indices = cells_of(offsets, 0), cells_of(indices, 0)
    if not (suits(&sparse.offsets, INT32) and suits(&sparse.indices, INT32)):
        return False
    if not suits(&sparse.values, element):
        return False
    self.kept += [offsets, indices, values]
    self.matrices[input].absent_is_missing = self.absent_is_missing
    self.sparse.push_back(sparse)
    return True


cdef bint encode_words(Sources self, size_t input, size_t column, Piece* piece) except -1:
    cdef Piece words
    memset(&words, 0, sizeof(Piece))
    words.cells = piece.words
    cdef int64_t count = piece.words.size
    cdef cnp.ndarray table = new_array(INT32, 1, &count)
    cdef int32_t* codes = <int32_t*>cnp.PyArray_DATA(table)
    self.kept.append(table)
    piece.codes = codes
    return library.encode(self.call, input, column, &words, 0, count, text_of, codes)


cdef inline void forget(Sources self, size_t input) noexcept:
    """Drops the columns that a failed attempt to read `input` has left."""
    while not self.staged.empty() and self.staged.back().input == input:
        self.staged.pop_back()
    while not self.objects.empty() and self.objects.back().input == input:
        self.objects.pop_back()


cdef void skip_rows(Sources self, size_t count) noexcept:
    cdef size_t input, column
    for input in range(self.matrices.size()):
        self.matrices[input].first = self.matrices[input].first.from_row(count)
        if self.matrices[input].columns != NULL:
            for column in range(self.matrices[input].width):
                self.columns[input][column] = self.columns[input][column].from_row(count)


@cython.final
cdef class Sources:
    cdef bint read(self, size_t input, object value, Origin origin) except -1:
        forget(self, input)
        if cnp.PyArray_CheckExact(value):
            return read_array(self, input, <cnp.ndarray>value, origin)
        if read_scalar(self, input, value):
            return True
        if type(value) is list or library_of(type(value)) != "scipy":
            return False
        return read_sparse(self, input, value)

    cdef bint open(self, size_t input, Origin origin, size_t rows, size_t width) except -1:
        cdef int64_t[2] shape = [rows, width]
        forget(self, input)
        if start(self, input, origin, 1 if origin == FRAME_COLUMN else 2, shape) == NULL:
            return False
        separate_columns(self, input)
        return self.rows == rows and self.matrices[input].width == width

    cdef bint add(self, size_t input, size_t column, Piece* pieces, size_t count) except -1:
        cdef int element = self.kernel.inputs[input].type
        cdef size_t rows = 0, index
        cdef Piece* piece
        for index in range(count):
            piece = &pieces[index]
            piece.first_row = rows
            piece.cells.null_text = piece.words.null_text = self.null_text
            rows += piece.cells.size
            if piece.words.format == Format.Unknown:
                if not suits(&piece.cells, element):
                    return False
            elif element != STRING or not (piece.words.holds_text() and suits(&piece.cells, INT32)):
                return False
            elif piece.words.size <= piece.cells.size:  # or it is less work to encode each row
                if not encode_words(self, input, column, piece):
                    return False
        if rows != self.rows:
            return False

        cdef StagedColumn staged
        if count == 1 and element != STRING and pieces.cells.is_column():
            place(self, input, slot_of(self, input, column), pieces.cells.column())
        elif pieces.codes == NULL and Format.Objects in (pieces.cells.format, pieces.words.format):
            self.objects.push_back(ObjectColumn(input, column, pieces[0]))  # never in chunks
        else:
            staged.input, staged.column = input, column
            staged.first_piece, staged.piece_count = self.pieces.size(), count
            self.staged.push_back(staged)
            for index in range(count):
                self.pieces.push_back(pieces[index])
        return True

    @cython.cdivision(True)
    cdef size_t most_rows(self) noexcept:
        if self.objects.empty():
            return self.rows
        cdef size_t block = self.kernel.block_rows
        cdef size_t cells = MOST_TEXTS if self.kernel.takes_text else MOST_CODES
        return max(cells // self.objects.size() // block, <size_t>1) * block

    cdef bint select(self, size_t first, size_t count) except -1:
        cdef DirectCall* call = &self.call
        if first:
            skip_rows(self, first - call.skipped)
            self.texts.truncate(self.lasting_texts)
        self.lasting_texts = self.texts.size()
        call.skipped, call.rows, call.pieces = first, count, self.pieces.data()
        call.staged, call.staged_count = self.staged.data(), self.staged.size()
        call.sparse, call.sparse_count = self.sparse.data(), self.sparse.size()

        cdef size_t index
        cdef ObjectColumn* text
        cdef int32_t* codes
        if self.codes.size() < self.objects.size() * count:
            self.codes.resize(self.objects.size() * count)
        for index in range(self.objects.size()):
            text, codes = &self.objects[index], &self.codes[index * count]
            if not library.encode(
                self.call, text.input, text.column, &text.piece, first, count, text_of, codes
            ):
                return False
            point_at(slot_of(self, text.input, text.column), codes, Storage.Int32, sizeof(int32_t))
        return True

    cdef void clear(self) noexcept:
        self.call.narrows = self.absent_is_missing = False
        self.null_text = NULL
        self.pieces.clear()
        self.staged.clear()
        self.sparse.clear()
        self.objects.clear()
        self.texts.truncate(0)
        if self.kept:
            del self.kept[:]


cdef Sources new_sources(const RowKernel* kernel, Side side):
    cdef Sources sources = Sources.__new__(Sources)
    sources.kernel, sources.side, sources.kept = kernel, side, []
    sources.matrices.resize(kernel.inputs.size())
    sources.columns.resize(kernel.inputs.size())
    sources.scalars.resize(kernel.inputs.size())
    memset(&sources.call, 0, sizeof(DirectCall))
    sources.call.kernel, sources.call.sources = kernel, sources.matrices.data()
    sources.call.texts = &sources.texts
    return sources
