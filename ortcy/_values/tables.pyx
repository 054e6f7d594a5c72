"""Reads frames in place: pandas by its blocks, and the others as Arrow."""

cimport cython
cimport numpy as cnp
from cpython.slice cimport PySlice_GetIndicesEx
from libc.string cimport memset

from ortcy._runtime.bundle cimport Cells, Format
from ortcy._values.arrow cimport Chunks, export
from ortcy._values.columns cimport cells_of
from ortcy._values.shapes cimport FRAME_COLUMN, WHOLE_FRAME

from functools import cache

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

# Where a column of a pandas frame lies.
cdef struct BlockRow:
    Py_ssize_t block
    Py_ssize_t row


cdef inline bint add(
    Table table, Sources sources, size_t input, size_t column, size_t place
) except -1:
    table.pieces.clear()
    if place >= table.width or not table.find(place, sources):
        return False
    return sources.add(input, column, table.pieces.data(), table.pieces.size())


cdef class Table:
    cdef bint find(self, size_t place, Sources sources) except -1:
        raise NotImplementedError

    cdef bint read_whole(self, Sources sources, size_t input, list places) except -1:
        cdef size_t column, width = self.width if places is None else len(places)
        if not sources.open(input, WHOLE_FRAME, self.rows, width):
            return False
        for column in range(width):
            if not add(self, sources, input, column, column if places is None else places[column]):
                return False
        return True

    cdef bint read_column(self, Sources sources, size_t input, size_t place) except -1:
        if not sources.open(input, FRAME_COLUMN, self.rows, 1):
            return False
        return add(self, sources, input, 0, place)


@cython.final
cdef class _ArrowTable(Table):
    cdef Chunks chunks

    def __cinit__(self, Chunks chunks not None):
        self.chunks, self.rows, self.width = chunks, chunks.rows, chunks.schema.n_children

    cdef bint find(self, size_t place, Sources sources) except -1:
        return self.chunks.list_pieces(place, self.pieces)


@cache
def _backing_of(kind):
    """Only pandas' own classes: a subclass may give its storage another meaning."""
    is_own = kind.__module__.partition(".")[0] == "pandas"
    return BACKINGS.get(kind.__name__, OTHER) if is_own else OTHER


cdef bint find_vector(object array, Cells* cells, list kept) except -1:
    if not cnp.PyArray_CheckExact(array) or cnp.PyArray_NDIM(<cnp.ndarray>array) != 1:
        return False
    kept.append(array)
    cells[0] = cells_of(<cnp.ndarray>array, 0)
    return cells.format != Format.Unknown


cdef bint find_words(
    object categories, vector[Piece]& pieces, Sources sources, size_t place
) except -1:
    """Exporting categories takes longer than a small run, and the next frame often shares them."""
    values = getattr(categories, "_data", None)
    if _backing_of(type(values)) != ARROW:
        return find_pandas(values, pieces, sources, place)
    words = getattr(values, "_pa_array", None)
    cdef tuple last = sources.dictionaries.get(place)
    if last is None or last[0] is not words:
        last = sources.dictionaries[place] = (words, export(words))
    return last[1] is not None and (<Chunks>last[1]).list_pieces(-1, pieces)


cdef bint find_pandas(
    object values, vector[Piece]& pieces, Sources sources, size_t place
) except -1:
    """For the array behind one column, or behind its categories."""
    cdef list kept = sources.kept
    cdef Piece piece
    cdef Cells mask
    cdef Chunks chunks
    cdef Backing backing = _backing_of(type(values))
    memset(&piece, 0, sizeof(Piece))
    if backing == ARROW:
        chunks = export(getattr(values, "_pa_array", None))
        kept.append(chunks)
        return chunks is not None and chunks.list_pieces(-1, pieces)
    if backing == CATEGORIES:
        if not find_words(values.categories, pieces, sources, place):
            return False
        if pieces.size() != 1 or pieces[0].words.format != Format.Unknown:
            return False
        piece.words = pieces[0].cells
        pieces.clear()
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
    pieces.push_back(piece)
    return True


@cython.final
cdef class _PandasTable(Table):
    """pandas keeps columns of one numpy dtype as the rows of a block, and others each alone."""

    cdef list blocks  # their values
    cdef vector[BlockRow] places

    def __cinit__(self, manager):
        cdef Py_ssize_t first, stop, step, count, row
        self.width, self.rows = len(manager.axes[0]), len(manager.axes[1])
        self.places.assign(self.width, BlockRow(-1, 0))
        self.blocks = []
        for block in manager.blocks:
            indexer = block.mgr_locs.indexer
            if type(indexer) is slice:
                PySlice_GetIndicesEx(indexer, self.width, &first, &stop, &step, &count)
                for row in range(count):
                    self.places[first + row * step] = BlockRow(len(self.blocks), row)
            else:
                for row, place in enumerate(indexer.tolist()):
                    (&self.places.at(place))[0] = BlockRow(len(self.blocks), row)
            self.blocks.append(block.values)

    cdef bint find(self, size_t place, Sources sources) except -1:
        cdef BlockRow found = self.places[place]
        if found.block < 0:
            return False
        values = self.blocks[found.block]
        if not cnp.PyArray_CheckExact(values):
            return find_pandas(values, self.pieces, sources, place)
        cdef cnp.ndarray block = <cnp.ndarray>values
        if cnp.PyArray_NDIM(block) != 2 or found.row >= cnp.PyArray_DIM(block, 0):
            return False
        self.pieces.resize(1)
        self.pieces[0].cells = cells_of(block, 1)
        self.pieces[0].cells.data += found.row * cnp.PyArray_STRIDE(block, 0)
        return True

    cdef bint read_whole(self, Sources sources, size_t input, list places) except -1:
        cdef size_t place
        cdef bint is_one_array = len(self.blocks) == 1 and cnp.PyArray_CheckExact(self.blocks[0])
        for place in range(self.width):
            is_one_array &= self.places[place].row == <Py_ssize_t>place
        if is_one_array and places is None:
            return sources.read(input, self.blocks[0].T, WHOLE_FRAME)
        return Table.read_whole(self, sources, input, places)


cdef Table open_table(object frame):
    cdef Chunks chunks
    if frame.library == "pandas":
        manager = getattr(frame.table, "_mgr", None)
        return _PandasTable(manager) if hasattr(manager, "blocks") else None
    chunks = export(frame.table)
    return None if chunks is None else _ArrowTable(chunks)
