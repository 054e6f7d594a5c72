"""Runs a session on the user's data: directly if it is one kernel, and else by the executor."""

cimport cython

from ortcy._inputs.layout cimport SPARSE, layout_of
from ortcy._run.direct cimport run_read
from ortcy._runtime.api cimport check, ort
from ortcy._runtime.execute cimport Control
from ortcy.capi cimport ORT_FAIL, ORT_INVALID_ARGUMENT
from ortcy.session cimport OrtSession

from ortcy._inputs.features import Features
from ortcy._predict.pieces import answer_in_pieces
from ortcy._run.direct import RowRefused
from ortcy.errors import InputError, OrtError

cdef enum:
    ONLY_FATAL_ERRORS = 4  # onnxruntime's highest log severity

cdef str NO_ANSWER = (
    "the library has no answer for it: a step is given a value that is missing, infinite or "
    "outside its range, such as the logarithm of a negative number"
)


cdef list call_directly(Served served, object data, Layout layout, list wanted):
    if served.complete is not None:
        return None
    served.runner.enter()
    try:
        return run_read(served.runner.model, served.reader, data, layout, wanted)
    finally:
        served.runner.leave()


cdef bint is_refusal(object error) except -1:
    """Whether the executor's status is one with which a node refuses a value."""
    return getattr(error, "_status_code", None) in (<int>ORT_FAIL, <int>ORT_INVALID_ARGUMENT)


cdef bint refuses(Served served, list arrays, list names, object rows) except -1:
    cdef Control quiet = Control()
    check(ort.CreateRunOptions(&quiet.handle))
    check(ort.RunOptionsSetRunLogSeverityLevel(quiet.handle, ONLY_FATAL_ERRORS))
    try:
        served.runner.run([array[rows] for array in arrays], names, quiet, False)
    except OrtError as error:
        if not is_refusal(error):
            raise
        return True
    return False


cdef object refused_row(Served served, list arrays, list names):
    """Finds by halving the first row that the executor refuses. None if no row is to blame."""
    low, high = 0, len(arrays[0])
    while high - low > 1:
        middle = (low + high) // 2
        if refuses(served, arrays, names, slice(low, middle)):
            high = middle
        else:
            low = middle
    is_to_blame = refuses(served, arrays, names, slice(low, high))
    return low if is_to_blame and not refuses(served, arrays, names, slice(0)) else None


cdef list execute(Served served, object data, Layout layout, list wanted):
    cdef list arrays = served.reader.arrays(data, layout)
    cdef list names = [served.output_names[position] for position in wanted]
    try:
        feeds = arrays if served.complete is None else served.complete(arrays)
        return served.runner.run(feeds, names, None, False)
    except OrtError as error:
        if served.features.is_export or not is_refusal(error):
            raise
        if (row := refused_row(served, arrays, names)) is None:
            raise
        raise InputError(NO_ANSWER, row=row) from error


cdef list answer_sparse(Served served, object matrix, list wanted):
    return answer_in_pieces(
        lambda piece: served.answer(piece, layout_of(piece), wanted),
        served.reader.dense_pieces(matrix),
    )


cdef object input_error_for(Served served, object refusal, object data, Layout layout):
    """The reader knows more about a value that is wrong as it stands, so it is asked first."""
    try:
        if layout.container != SPARSE:
            served.reader.arrays(data, layout)
    except InputError as error:
        if error.row is None or error.row <= refusal.row or refusal.column < 0:
            return error
    is_known = 0 <= refusal.column < served.features.count
    column = served.features.label(refusal.column) if is_known else None
    reason = refusal.reason if refusal.is_for_users else NO_ANSWER
    return InputError(reason, row=refusal.row, column=column)


@cython.final
cdef class Served:
    """A session whose inputs are a table's columns, and the reader for them.

    `description` is that of a converted model, or the Features of an export. If the graph has more
    inputs, `complete` turns the reader's arrays into what the session takes.
    """

    def __cinit__(self, OrtSession session not None, description, complete=None):
        self.session, self.runner, self.complete = session, <Runner>session._state, complete
        if not isinstance(description, Features):
            description = Features.of(description, session.get_inputs())
        self.features, self.reader = description, TableReader(description)
        self.output_names = [output.name for output in session.get_outputs()]

    cpdef list answer(self, object data, Layout layout, list wanted):
        if layout is None:
            raise TypeError("the layout is missing")
        try:
            if (outputs := call_directly(self, data, layout, wanted)) is not None:
                return outputs
        except RowRefused as refusal:
            raise input_error_for(self, refusal, data, layout) from None
        if layout.container == SPARSE:
            return answer_sparse(self, data, wanted)
        return execute(self, data, layout, wanted)

    def run(self, data, list wanted):
        """Returns the one output at the position in `wanted`."""
        return self.answer(data, layout_of(data), wanted)[0]

    def run_directly(self, data, list wanted):
        """Returns the outputs at the positions in `wanted`, or None if the executor has to run."""
        return call_directly(self, data, layout_of(data), wanted)
