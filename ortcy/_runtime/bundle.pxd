# The bundled library's private interface. The headers in ortcy/kernels describe each part.

from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int32_t, int64_t, uint8_t
from libcpp cimport bool
from libcpp.string cimport string
from libcpp.vector cimport vector


cdef extern from "<string_view>" namespace "std" nogil:
    cppclass string_view:
        string_view(const char* text, size_t size)

ctypedef const char* (*ReadText)(void*, ptrdiff_t*) noexcept

cdef extern from "direct/library.hpp" namespace "ortcy" nogil:
    enum class Storage(int):
        Float
        Int32
        Int64
        Double

    cppclass Column:
        const char* data
        ptrdiff_t stride
        Storage storage
        Column from_row(size_t row) const

    cppclass Matrix:
        size_t width
        Column first
        ptrdiff_t column_stride
        const Column* columns
        const int64_t* offsets
        const int64_t* indices
        bool absent_is_missing

    cppclass KernelInput "ortcy::RowKernel::Input":
        int type
        size_t min_width
        size_t max_width
        vector[int64_t] shape

    cppclass KernelOutput "ortcy::RowKernel::Output":
        int type
        vector[int64_t] shape
        size_t width
        vector[string] labels
        size_t row_bytes() const

    cppclass RowKernel:
        vector[KernelInput] inputs
        vector[KernelOutput] outputs
        size_t block_rows
        bool has_shapes
        bool is_one_row
        bool works_in_place
        bool vector_is_one_row
        bool takes_text

    cppclass Refusal:
        size_t row
        int64_t column
        const string* reason
        bool names_row

    cppclass Watch:
        bool (*should_stop)(Watch*) noexcept nogil
        int64_t due

cdef extern from "direct/library.hpp" namespace "ortcy::direct" nogil:
    enum class Format(int):
        Unknown
        Float
        UInt8
        Int8
        UInt16
        Int16
        Int32
        Int64
        Bool
        Double
        UInt32
        Bits
        Text32
        Text64
        TextViews
        Objects

    cppclass Cells:
        Format format
        size_t size
        const char* data
        ptrdiff_t stride
        const uint8_t* valid
        size_t first_bit
        const char* mask
        ptrdiff_t mask_stride
        const char** text
        const char* null_text
        bool holds_floats() const
        bool holds_numbers() const
        bool holds_text() const
        bool is_column() const
        Column column() const

    cppclass Piece:
        size_t first_row
        Cells cells
        Cells words
        const int32_t* codes

    cppclass StagedColumn:
        size_t input
        size_t column
        size_t first_piece
        size_t piece_count

    cppclass SparseInput:
        size_t input
        Cells offsets
        Cells indices
        Cells values

    enum class Outcome(int):
        Waiting
        Done
        Failed
        Refused

    cppclass TextStore:
        size_t size() const
        void truncate(size_t count)

    cppclass DirectCall:
        const RowKernel* kernel
        size_t rows
        const Matrix* sources
        void** targets
        bool narrows
        size_t skipped
        const Piece* pieces
        const StagedColumn* staged
        size_t staged_count
        const SparseInput* sparse
        size_t sparse_count
        TextStore* texts
        Outcome outcome
        Refusal refusal

    cppclass Offers:
        size_t count
        const RowKernel* last

    cppclass Library:
        void collect_offers(Offers* offers) const
        Watch** watch_slot() const
        void run(DirectCall& call) const
        void defer(DirectCall* call) const
        bool encode(
            const DirectCall& call, size_t input, size_t column, const Piece* piece, size_t first,
            size_t count, ReadText read_text, int32_t* target
        ) const
        bool encode_one(
            const DirectCall& call, size_t input, size_t column, string_view text, int32_t* target
        ) const


cdef const Library* library  # set once `load_bundle()` has returned

cdef int load_bundle() except -1
# The address of a function that the library exports.
cdef void* bundled(const char* symbol) except NULL
