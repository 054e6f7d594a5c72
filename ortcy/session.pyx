"""OrtSession, and the Binding that it makes."""

cimport cython

from ortcy._run.job cimport BoundJob, Span, bind_arrays, bind_spans, run_once
from ortcy._load.model cimport Model, Side
from ortcy._run.runner cimport Control, Runner
from ortcy._runtime.api cimport env, load, ort

from functools import partial

import numpy as np

from ortcy._load import pickling
from ortcy._run.io_binding import IOBinding
from ortcy._load.options import CPU, make_options
from ortcy._load.prepare import prepare
from ortcy._run.watchdog import Limit, watching
from ortcy.errors import InputError
from ortcy.metadata import NodeArg
from ortcy.report import Explanation


@cython.no_gc_clear
cdef class Binding:
    """Reruns a model on fixed arrays. Calling it fills `outputs` and returns them."""

    def __cinit__(self, key=None):
        if key is not BoundJob:
            raise TypeError("a Binding comes from OrtSession.bind")

    cdef int run(self) except -1 nogil:
        return (<BoundJob>self._state).run()

    def __call__(self):
        cdef BoundJob job = <BoundJob>self._state
        if job.brief:
            job.run()
        else:
            with nogil:
                job.run()
        return job.outputs

    @property
    def inputs(self):
        """The bound input arrays, in the graph's order."""
        return (<BoundJob>self._state).inputs

    @property
    def outputs(self):
        """The bound output arrays, in the graph's order."""
        return (<BoundJob>self._state).outputs


cdef Binding binding_of(BoundJob job):
    cdef Binding binding = Binding.__new__(Binding, BoundJob)
    binding._state = job
    return binding


cdef inline Runner runner_of(OrtSession session):
    return <Runner>session._state


cdef list node_args(Side side, object positions):
    return [
        NodeArg(side.names[i], str(side.types[i]), list(side.types[i].present.dimensions))
        for i in positions
    ]


cdef tuple sort_arguments(object inputs, object input_feed, object output_names):
    """The inputs and the output names of either `run(inputs)` or `run(names, input_feed)`."""
    if input_feed is None:
        return inputs, output_names
    if inputs is not None and output_names is not None:
        raise TypeError("the output names were given twice")
    return input_feed, output_names if inputs is None else inputs


def _run_within(Runner runner not None, inputs, output_names, limit, bint as_values):
    with watching(limit) as control:
        return runner.run(inputs, output_names, <Control?>control, as_values)


cdef list run_any(
    OrtSession session, object inputs, object input_feed, object run_options, object output_names,
    object timeout, bint as_values
):
    inputs, output_names = sort_arguments(inputs, input_feed, output_names)
    if run_options is None and timeout is None:
        return runner_of(session).run(inputs, output_names, None, as_values)
    return _run_within(session._state, inputs, output_names, Limit(timeout, run_options), as_values)


cdef int open_once(OrtSession session, Model model) except -1:
    if runner_of(session).opened:
        raise TypeError("an OrtSession cannot be opened twice; make another")
    return runner_of(session).open(model)


@cython.no_gc_clear
cdef class OrtSession:
    """A loaded model, which any number of threads may run.

    `filename` is a path, bytes or a ModelProto. InferenceSession's arguments are understood too.
    docs/session.md lists the options.
    """

    def __cinit__(self):
        self._state = Runner()

    def __init__(
        self, filename=None, graph_optimization_level=-1, enable_cuda=False, cuda_device_id=0,
        set_denormal_as_zero=False, optimized_file_path=None, inter_op_num_threads=-1,
        intra_op_num_threads=-1, custom_libs=None, *, accelerate=True, fix_known_errors=False,
        zipmap=True, custom_ops=None, providers=None, provider_options=None, config=None,
        log_severity_level=None, profile_prefix=None, enable_cpu_mem_arena=None,
        sess_options=None, path_or_bytes=None, disabled_optimizers=None
    ):
        options = make_options(
            graph_optimization_level=graph_optimization_level, enable_cuda=enable_cuda,
            cuda_device_id=cuda_device_id, set_denormal_as_zero=set_denormal_as_zero,
            optimized_file_path=optimized_file_path, inter_op_num_threads=inter_op_num_threads,
            intra_op_num_threads=intra_op_num_threads, custom_libs=custom_libs,
            accelerate=accelerate, fix_known_errors=fix_known_errors, zipmap=zipmap,
            custom_ops=custom_ops, providers=providers, provider_options=provider_options,
            config=config, log_severity_level=log_severity_level, profile_prefix=profile_prefix,
            enable_cpu_mem_arena=enable_cpu_mem_arena, sess_options=sess_options,
            disabled_optimizers=disabled_optimizers,
        )
        prepared = prepare(path_or_bytes if filename is None else filename, options)
        open_once(self, Model(prepared, options))

    def run(
        self, inputs=None, input_feed=None, run_options=None, *, output_names=None, timeout=None
    ):
        """Returns the list of outputs.

        `inputs` is a list in the graph's order, a dict by name, a frame, or the only input itself.
        `run(output_names, input_feed)` works as in InferenceSession. After `timeout` seconds, the
        run raises RunTimeout before its next node.
        """
        if run_options is None and output_names is None and timeout is None:
            if input_feed is None:
                return (<Runner>self._state).run(inputs, None, None, False)
            return (<Runner>self._state).run(input_feed, inputs, None, False)
        return run_any(self, inputs, input_feed, run_options, output_names, timeout, False)

    def run_1_1(self, input1):
        """Runs a model of one input and one output, and returns that output."""
        cdef list outputs = (<Runner>self._state).run([input1], None, None, False)
        if len(outputs) != 1:
            names = runner_of(self).current().outputs.names
            raise InputError(f"run_1_1 needs one output, and the model has {names}; use run")
        return outputs[0]

    def run_2(self, input1, input2):
        """Runs a model of two inputs, and returns the list of outputs."""
        return (<Runner>self._state).run([input1, input2], None, None, False)

    def run_with_ort_values(
        self, inputs=None, input_dict_ort_values=None, run_options=None, *, output_names=None,
        timeout=None
    ):
        """As `run`, but each output is an OrtValue."""
        feed = input_dict_ort_values
        return run_any(self, inputs, feed, run_options, output_names, timeout, True)

    def run_async(
        self, inputs=None, input_feed=None, callback=None, user_data=None, run_options=None, *,
        output_names=None, timeout=None
    ):
        """As `run`, to be awaited. Cancelling the task stops the run before its next node.

        Given a `callback`, it returns None and behaves as InferenceSession's `run_async`.
        """
        from ortcy._run.background import run_awaited, run_with_callback, snapshot

        inputs, output_names = map(snapshot, sort_arguments(inputs, input_feed, output_names))
        limit = Limit(timeout, run_options)
        run = partial(_run_within, self._state, inputs, output_names, limit, False)
        if callback is None:
            return run_awaited(run, limit)
        return run_with_callback(run, callback, user_data)

    def bind(self, inputs, outputs=None):
        """Returns a Binding, which reruns on these very arrays each time it is called.

        Each side is a list in the graph's order or a dict by name. Without `outputs`, the model
        runs once to make them.
        """
        return binding_of(bind_arrays(runner_of(self), inputs, outputs))

    def io_binding(self):
        """As in InferenceSession, for main memory. `bind` is faster."""
        return IOBinding()

    def run_with_iobinding(self, iobinding, run_options=None):
        if not isinstance(iobinding, IOBinding):
            raise TypeError("run_with_iobinding takes what this session's io_binding() returned")
        iobinding._run(self.run_with_ort_values, run_options)

    def disable_fallback(self):
        """Does nothing: ortcy never retries a failed run on another provider."""

    def get_input_count(self):
        return runner_of(self).current().input_count

    def get_output_count(self):
        return len(runner_of(self).current().outputs.names)

    def get_inputs(self):
        """The name, type and shape of each input."""
        cdef Model model = runner_of(self).current()
        return node_args(model.inputs, range(model.input_count))

    def get_overridable_initializers(self):
        """The inputs that have a default value, and can be passed by name."""
        cdef Model model = runner_of(self).current()
        return node_args(model.inputs, range(model.input_count, len(model.inputs.names)))

    def get_outputs(self):
        """The name, type and shape of each output."""
        cdef Model model = runner_of(self).current()
        return node_args(model.outputs, range(len(model.outputs.names)))

    def get_modelmeta(self):
        return runner_of(self).current().metadata()

    def get_providers(self):
        """The providers in use, most preferred first."""
        return list(self.get_provider_options())

    def get_provider_options(self):
        """The options that each provider was given."""
        providers = runner_of(self).current().options.providers
        return {name: dict(settings) for name, settings in (*providers, (CPU, {}))}

    def end_profiling(self):
        """Writes the profile that `profile_prefix` asked for, and returns its path."""
        return runner_of(self).current().end_profiling()

    def get_profiling_start_time_ns(self):
        return runner_of(self).current().profiling_start_time_ns()

    def explain(self):
        """One report for each node that ortcy could have accelerated. It prints as a table."""
        return Explanation(runner_of(self).current().prepared.reports)

    @property
    def classes_(self):
        """A classifier's labels, in the order of its columns of scores; otherwise None."""
        labels = runner_of(self).current().prepared.labels
        if labels is None:
            return None
        return np.array(labels, object if isinstance(labels[0], str) else np.int64)

    def close(self):
        """Frees the model once the runs in progress have ended. Their outputs stay valid."""
        cdef Runner runner = runner_of(self)
        if runner.model is not None:
            pickling.forget(runner.model)
        runner.close()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()

    def __reduce__(self):
        state = pickling.dump(runner_of(self).current())
        return _unpickle, (type(self), state), getattr(self, "__dict__", None) or None

    cdef int run_buffers(
        self, const Buffer* inputs, size_t input_count, const Buffer* outputs, size_t output_count
    ) except -1 nogil:
        return run_once(
            <Runner>self._state, <const Span*>inputs, input_count, <const Span*>outputs,
            output_count
        )

    cdef Binding bind_buffers(
        self, const Buffer* inputs, size_t input_count, const Buffer* outputs, size_t output_count,
        object owner
    ):
        return binding_of(bind_spans(
            runner_of(self), <const Span*>inputs, input_count, <const Span*>outputs, output_count,
            owner
        ))

    cdef const void* api_handle(self) except NULL nogil:
        if ort == NULL:
            with gil:
                load()
        return ort

    cdef void* env_handle(self) except NULL nogil:
        self.api_handle()
        return env

    cdef void* acquire_handle(self) except NULL nogil:
        (<Runner>self._state).enter()
        return (<Runner>self._state).model.handle

    cdef void release_handle(self) noexcept nogil:
        (<Runner>self._state).leave()


# Stored pickles name this function.
def _unpickle(kind, state):
    session = OrtSession.__new__(kind)
    open_once(session, pickling.restore(state))
    return session
