"""OrtSession, and the Binding that it makes."""

cimport cython

from ortcy._load.model cimport Model
from ortcy._run.convert cimport conform_input
from ortcy._run.direct cimport Span
from ortcy._run.job cimport BoundJob, bind_arrays, bind_spans, run_once
from ortcy._run.method cimport MethodCall
from ortcy._run.runner cimport Runner
from ortcy._run.watchdog cimport Limit
from ortcy._runtime.api cimport env, load, ort
from ortcy._values.shapes cimport ARRAY
from ortcy._values.side cimport Side

import os
import warnings
from dataclasses import replace

import numpy as np

from ortcy._load import pickling, placement, session_options
from ortcy._load.options import make_options, with_providers
from ortcy._load.prepare import open_source, prepare
from ortcy._load.source import Source
from ortcy._load.roles import Roles, find_roles
from ortcy._load.supplied import find_supplied
from ortcy._system.locks import new_lock
from ortcy.errors import InputError, OrtError, RuntimeUnavailable
from ortcy.metadata import NodeArg
from ortcy.report import Explanation

cdef str NO_TUNING = "onnxruntime's C API has no tuning results; use InferenceSession for them"


@cython.no_gc_clear
cdef class Binding:
    """Reruns a model on fixed arrays. `OrtSession.bind` makes one.

    Write new values into `inputs`, and call the binding: it fills `outputs` and returns them, the
    same arrays each time. Give each thread its own binding.

    Example:
        >>> row = np.zeros((1, 8), np.float32)
        >>> predict = ortcy.OrtSession("model.onnx").bind([row])
        >>> row[:] = 0.5
        >>> label, probabilities = predict()
        >>> label
        array([1])
    """

    def __cinit__(self, key=None):
        if key is not BoundJob:
            raise TypeError("a Binding comes from OrtSession.bind")

    cdef int run(self) except -1 nogil:
        return (<BoundJob>self._state).run()

    def __call__(self):
        cdef BoundJob job = <BoundJob>self._state
        if job.direct.is_brief:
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


cdef class CompiledMethod:
    """One method of a Predictor, for Cython. `Predictor.compiled_method` makes one.

    Its `run(&rows, &answers)` takes two buffers, and needs the GIL only for a row that the model
    refuses.
    """

    def __cinit__(self, call=None):
        if type(call) is not MethodCall:
            raise TypeError("a CompiledMethod comes from Predictor.compiled_method")
        self._state = call

    cdef int run(self, const Buffer* rows, const Buffer* answers) except -1 nogil:
        return (<MethodCall>self._state).run(<const Span*>rows, <const Span*>answers)

    @property
    def dtype(self):
        """The dtype of the answers. Labels are int64."""
        return self._state.dtype

    @property
    def row_shape(self):
        """The shape of one row's answer: `()` for a label or a value, or `(classes,)`."""
        return self._state.row_shape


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
    """The inputs and output names, whether the call was `run(inputs)` or `run(names, feeds)`."""
    if input_feed is None:
        return inputs, output_names
    if inputs is not None and output_names is not None:
        raise TypeError("the output names were given twice")
    return input_feed, output_names if inputs is None else inputs


cdef list run_within(Runner runner, inputs, output_names, Limit limit, bint as_values):
    limit.start(runner.current())
    try:
        return runner.run(inputs, output_names, limit, as_values)
    except OrtError as error:
        if (cancellation := limit.blame(error)) is error:
            raise
        raise cancellation from None
    finally:
        limit.end()


cdef list run_any(
    OrtSession session, object inputs, object input_feed, object run_options, object output_names,
    object timeout, bint as_values
):
    inputs, output_names = sort_arguments(inputs, input_feed, output_names)
    if run_options is None and timeout is None:
        return runner_of(session).run(inputs, output_names, None, as_values)
    cdef Limit limit = Limit.__new__(Limit, timeout, run_options)
    return run_within(runner_of(session), inputs, output_names, limit, as_values)


cdef int open_once(OrtSession session, Model model) except -1:
    if runner_of(session).opened:
        raise TypeError("an OrtSession cannot be opened twice; make another")
    return runner_of(session).open(model)


cdef Model load_or_fall_back(Runner runner, object prepared, object options):
    try:
        return Model(prepared, options)
    except RuntimeUnavailable as error:
        if not (runner.falls_back and options.providers):
            raise
        warnings.warn(f"{error}; falling back to the CPU")
    return Model(prepared, replace(options, providers=()))


@cython.no_gc_clear
cdef class OrtSession:
    """A loaded ONNX model, which any number of threads may run.

    It takes the arguments of `onnxruntime.InferenceSession`, and those of onnx-extended's session.

    Args:
        filename: A path, the model's bytes or a ModelProto. External data is read from the model's
            folder, or from the working directory if the model is not a file. As in onnxruntime
            1.32, those files may be hard links, or symbolic links into that folder or into the one
            that the model's own link leads to, as in a Hugging Face cache.
        graph_optimization_level: 0 for none, 1 for basic, 2 for extended and 99 for all; -1 is
            onnxruntime's default.
        enable_cuda: Whether to put the CUDA provider first.
        cuda_device_id: The GPU of that provider.
        set_denormal_as_zero: Whether to flush denormal numbers to 0.
        optimized_file_path: Where to save the optimized model. It has ortcy's nodes unless
            `accelerate` and `fix_known_errors` are both false.
        inter_op_num_threads: The threads that run nodes side by side; -1 leaves it to onnxruntime.
        intra_op_num_threads: The threads that share one node's work, in ortcy's kernels too; -1
            leaves it to onnxruntime.
        custom_libs: The paths of operator libraries. The bundled operators need none. Name a
            library here or in `sess_options`, but not in both.
        accelerate: Whether ortcy's kernels replace the nodes that they can run. Either way,
            malformed trees are refused and known errors are repaired.
        fix_known_errors: Whether to answer as the training library does where onnxruntime is known
            to be wrong. False keeps those errors, for comparing with onnxruntime, and warns.
        zipmap: False drops a classifier's final ZipMap node, so that its scores are an array
            instead of a list of dicts.
        custom_ops: Operators in Python or Cython, as `custom_op` returns them.
        providers: The execution providers, as names or as pairs of a name and its options. One
            that is unavailable warns, or raises if none is left. Those after the CPU are not used.
        provider_options: A dict of options for each of `providers`.
        config: onnxruntime's configuration entries, such as
            `{"session.intra_op.allow_spinning": 0}`.
        log_severity_level: From 0 (verbose) to 4 (fatal errors only); 2 by default.
        profile_prefix: Turns profiling on. `end_profiling` writes a file with this prefix.
        enable_cpu_mem_arena: False returns memory after each run, at some cost in time.
        sess_options: An `onnxruntime.SessionOptions`, which is copied whole; the other arguments
            override it. An initializer that it supplies is never folded by the rewrite, and its
            value must live as long as the session. A model that `ortcy.accelerate` has stored no
            longer has the initializers that were folded then.
        path_or_bytes: onnxruntime's name for `filename`.
        disabled_optimizers: The names of onnxruntime's graph optimizers to leave out.
        enable_fallback: Whether to warn and use the CPU if a provider cannot start.
        read_config_from_model: Whether the model's metadata entry `ort_config` may override the
            threads, the level, the execution mode and profiling. By default it may if the variable
            `ORT_LOAD_CONFIG_FROM_MODEL` is 1.

    Raises:
        ModelError: The model cannot be loaded.
        FileNotFoundError: There is no such file.
        RuntimeUnavailable: onnxruntime or a provider is missing or too old.
        ValueError: An option has a bad value. One of a wrong type raises TypeError.

    Example:
        >>> with ortcy.OrtSession("model.onnx", intra_op_num_threads=1) as session:
        ...     labels, probabilities = session.run([np.full((2, 8), 0.5, np.float32)])
        >>> labels
        array([1, 1])
    """

    def __cinit__(self):
        self._state = Runner()

    def __init__(
        self, filename=None, graph_optimization_level=-1, enable_cuda=False, cuda_device_id=0,
        set_denormal_as_zero=False, optimized_file_path=None, inter_op_num_threads=-1,
        intra_op_num_threads=-1, custom_libs=None, *, accelerate=True, fix_known_errors=True,
        zipmap=True, custom_ops=None, providers=None, provider_options=None, config=None,
        log_severity_level=None, profile_prefix=None, enable_cpu_mem_arena=None,
        sess_options=None, path_or_bytes=None, disabled_optimizers=None, enable_fallback=False,
        read_config_from_model=None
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
        source = open_source(path_or_bytes if filename is None else filename, options)
        if read_config_from_model is None:
            read_config_from_model = os.environ.get("ORT_LOAD_CONFIG_FROM_MODEL") == "1"
        if int(read_config_from_model) and isinstance(source, Source):
            from ortcy._load.model_config import with_model_config
            options = with_model_config(options, source)
        runner_of(self).falls_back = int(enable_fallback)
        with new_lock():  # a fork waits for the load
            open_once(self, load_or_fall_back(runner_of(self), prepare(source, options), options))

    def run(
        self, inputs=None, input_feed=None, run_options=None, *, output_names=None, timeout=None
    ):
        """Runs the model. onnxruntime's form, `run(output_names, input_feed)`, works too.

        Args:
            inputs: A list in the graph's order, a dict by name, a pandas, polars or Arrow frame, or
                the only input itself. A list is always the list of inputs, so pass the nested list
                `rows` as `[rows]`. Each value is converted to its input's type and shape.
            input_feed: In onnxruntime's form, the inputs. The first argument is then the names of
                the outputs, or None for all.
            run_options: An `onnxruntime.RunOptions`. It is copied as the run begins, so afterwards
                only its `terminate` has an effect. onnxruntime cannot copy an adapter or a
                provider's entries, so a session with a provider, or with inputs that have defaults,
                reads the object itself. A timeout or a cancelled task then stops the run only
                inside ortcy's kernels.
            output_names: The outputs to return, in that order.
            timeout: The seconds after which the run is stopped, before its next node or inside one
                of ortcy's own.

        Returns:
            The list of outputs.

        Raises:
            InputError: A name is unknown, or converting a value would change its meaning.
            RunTimeout: The `timeout` has passed.
            RunCancelled: `run_options.terminate` was set.
            OrtError: A node failed, or the session is closed.

        Example:
            >>> session = ortcy.OrtSession("model.onnx")
            >>> x = np.full((2, 8), 0.5, np.float32)
            >>> session.run([x], output_names=["label"], timeout=5)
            [array([1, 1])]
            >>> session.run(["label"], {"X": x})
            [array([1, 1])]
        """
        if run_options is None and output_names is None and timeout is None:
            if input_feed is None:
                return (<Runner>self._state).run(inputs, None, None, False)
            return (<Runner>self._state).run(input_feed, inputs, None, False)
        return run_any(self, inputs, input_feed, run_options, output_names, timeout, False)

    def run_1_1(self, input1):
        """Runs a model of one input and one output, and returns that output.

        Args:
            input1: The value of the input.
        """
        cdef list outputs = (<Runner>self._state).run([input1], None, None, False)
        if len(outputs) != 1:
            names = runner_of(self).current().outputs.names
            raise InputError(f"run_1_1 needs one output, and the model has {names}; use run")
        return outputs[0]

    def run_2(self, input1, input2):
        """Runs a model of two inputs, and returns the list of outputs.

        Args:
            input1: The value of the first input.
            input2: The value of the second input.
        """
        return (<Runner>self._state).run([input1, input2], None, None, False)

    def run_with_ort_values(
        self, inputs=None, input_dict_ort_values=None, run_options=None, *, output_names=None,
        timeout=None
    ):
        """Runs the model, and leaves its outputs in the runtime's memory.

        Args:
            inputs: As in `run`.
            input_dict_ort_values: As `input_feed` in `run`.
            run_options: As in `run`.
            output_names: As in `run`.
            timeout: As in `run`.

        Returns:
            An OrtValue for each output. Any session accepts those as inputs, without a copy.

        Example:
            >>> session = ortcy.OrtSession("model.onnx")
            >>> session.run_with_ort_values([np.zeros((3, 8))])[1]
            OrtValue(tensor(float), shape=[3, 2])
        """
        feed = input_dict_ort_values
        return run_any(self, inputs, feed, run_options, output_names, timeout, True)

    def run_async(
        self, inputs=None, input_feed=None, callback=None, user_data=None, run_options=None, *,
        output_names=None, timeout=None
    ):
        """Runs the model on another thread. Do not change the input arrays until the run has ended.

        Args:
            inputs: As in `run`.
            input_feed: As in `run`.
            callback: Is called as `callback(outputs, user_data, error)`, where `error` is a
                message, or "" after a success. Such runs queue for one pool of at most 32 threads,
                so a callback must not wait for another.
            user_data: What the callback is given.
            run_options: As in `run`.
            output_names: As in `run`.
            timeout: As in `run`.

        Returns:
            None if there is a `callback`. Otherwise a coroutine that runs the model in the event
            loop's default executor, and gives the list of outputs. Cancelling it stops the run.

        Example:
            >>> import asyncio
            >>> session = ortcy.OrtSession("model.onnx")
            >>> asyncio.run(session.run_async([np.full((2, 8), 0.5)], timeout=5))[0]
            array([1, 1])
        """
        from ortcy._run.background import run_awaited, run_with_callback, snapshot

        inputs, output_names = map(snapshot, sort_arguments(inputs, input_feed, output_names))
        limit = Limit(timeout, run_options)

        def run():
            return run_within(runner_of(self), inputs, output_names, limit, False)

        if callback is None:
            return run_awaited(run, limit)
        return run_with_callback(run, callback, user_data)

    def bind(self, inputs, outputs=None):
        """Prepares to rerun the model on fixed arrays, without making a Python object each time.

        Nothing is converted: each array must be numeric or bool, of the model's dtype,
        C-contiguous, and of at most 8 dimensions. A call refuses an output whose shape is not the
        result's, and a bool that is not the byte 0 or 1. An output may be the very array of an
        input, such as a state that each call updates in place.

        Args:
            inputs: A list of arrays in the graph's order, or a dict by name.
            outputs: The same for the outputs, of which a dict may leave some out. By default the
                model runs once to make them.

        Returns:
            A Binding, which reads the inputs and fills the outputs each time it is called.

        Raises:
            InputError: An array does not fit, or an output overlaps another array in part.

        Example:
            >>> row = np.full((1, 8), 0.5, np.float32)
            >>> ortcy.OrtSession("model.onnx").bind([row])()[0]
            array([1])
        """
        return binding_of(bind_arrays(runner_of(self), inputs, outputs))

    def io_binding(self):
        """Returns an empty IOBinding, for scripts written for onnxruntime. `bind` is faster."""
        from ortcy._run.io_binding import IOBinding

        cdef Model model = runner_of(self).current()
        return IOBinding(model.inputs.names, model.outputs.names)

    def run_with_iobinding(self, iobinding, run_options=None):
        """Runs the model on the inputs bound in `iobinding`, and stores its bound outputs there.

        Args:
            iobinding: What `io_binding` returned.
            run_options: As in `run`.
        """
        if not hasattr(iobinding, "_run"):
            raise TypeError("run_with_iobinding takes what this session's io_binding() returned")
        with iobinding._pinning(runner_of(self).current(), run_options):
            iobinding._run(self._state, self.run_with_ort_values, run_options)

    def run_with_ortvaluevector(
        self, run_options, feed_names, feeds, fetch_names, fetches, fetch_devices
    ):
        """Runs on onnxruntime's OrtValueVectors: fills `fetches`, or appends to it if empty.

        Args:
            run_options: As in `run`.
            feed_names: The names of the inputs.
            feeds: Their values.
            fetch_names: The names of the outputs.
            fetches: The vector that receives them.
            fetch_devices: An `OrtDevice` for each output.
        """
        binding, inputs = self.io_binding(), dict(zip(feed_names, feeds, strict=True))
        binding._bind_vectors(inputs, fetch_names, fetches, fetch_devices)
        self.run_with_iobinding(binding, run_options)
        binding._fill_vector(fetches)

    def create_ortvalue_from_shape_and_type(
        self, shape, element_type, device_type, device_id=0, vendor_id=-1
    ):
        """A new tensor, from this session's allocator for a device such as "cuda".

        Args:
            shape: The tensor's sizes.
            element_type: A numpy type, or one of `onnx.TensorProto`.
            device_type: The kind of device, such as "cpu" or "cuda".
            device_id: Its index.
            vendor_id: Its vendor's id, or -1.
        """
        from ortcy._run.on_device import allocate
        from ortcy._values.devices import element_code, memory_named

        memory = memory_named(device_type, device_id, vendor_id)
        return allocate(runner_of(self).current(), shape, element_code(element_type), memory)

    def enable_fallback(self):
        """Lets `set_providers` use the CPU, with a warning, if a provider cannot start."""
        if runner_of(self).current().options.offloads:
            warnings.warn("ortcy falls back only while loading; a failed run is never retried")
        runner_of(self).falls_back = True

    def disable_fallback(self):
        """Has `set_providers` raise if a provider cannot start, which is the default."""
        runner_of(self).falls_back = False

    def get_input_count(self):
        """The number of inputs, not counting those that have a default value."""
        return runner_of(self).current().input_count

    def get_output_count(self):
        """The number of outputs."""
        return len(runner_of(self).current().outputs.names)

    def get_inputs(self):
        """A NodeArg for each input, in the graph's order, with its name, type and shape."""
        cdef Model model = runner_of(self).current()
        return node_args(model.inputs, range(model.input_count))

    def get_overridable_initializers(self):
        """A NodeArg for each input that has a default value, and may be passed by name."""
        cdef Model model = runner_of(self).current()
        return node_args(model.inputs, range(model.input_count, len(model.inputs.names)))

    def get_outputs(self):
        """A NodeArg for each output, in the graph's order, with its name, type and shape."""
        cdef Model model = runner_of(self).current()
        return model.prepared.as_declared(node_args(model.outputs, range(len(model.outputs.names))))

    def get_modelmeta(self):
        """The model's producer, version, description and custom metadata, as a ModelMetadata."""
        return runner_of(self).current().metadata()

    def get_providers(self):
        """The names of the execution providers in use, most preferred first."""
        return list(self.get_provider_options())

    def get_provider_options(self):
        """The options that each execution provider in use was given, by the provider's name."""
        return placement.providers_in_use(runner_of(self).current())

    def set_providers(self, providers=None, provider_options=None):
        """Loads the model again for other providers. No run may be in progress.

        The nodes that ortcy has accelerated stay on the CPU, and each Binding must be made anew.

        Args:
            providers: As for a new session.
            provider_options: As for a new session.
        """
        cdef Runner runner = runner_of(self)
        cdef Model model = runner.current()
        options = with_providers(model.options, providers, provider_options)
        options = replace(options, optimized_file_path=None)
        source = model.prepared.source
        find_supplied(options, source.initializer_files)  # raises if they would be lost
        prepared = replace(model.prepared, source=source.as_loaded())
        if prepared.network and options.offloads:
            prepared = replace(prepared, network=None, reports=())
        pickling.forget(runner.replace(load_or_fall_back(runner, prepared, options)))

    def get_session_options(self):
        """The settings in use, as an onnxruntime.SessionOptions: `sess_options`, if that is all."""
        return session_options.write(vars(runner_of(self).current().options))

    def get_provider_graph_assignment_info(self):
        """Which provider runs which nodes, if "session.record_ep_graph_assignment_info" is set."""
        return placement.assignments(runner_of(self).current())

    def get_input_memory_infos(self):
        """The onnxruntime.OrtMemoryInfo of where each input is read without a copy."""
        return placement.memory_infos(runner_of(self).current(), False)

    def get_output_memory_infos(self):
        """The onnxruntime.OrtMemoryInfo of where each output is made."""
        return placement.memory_infos(runner_of(self).current(), True)

    def get_input_epdevices(self):
        """The onnxruntime.OrtEpDevice that reads each input, or None."""
        return placement.input_devices(runner_of(self).current())

    def set_ep_dynamic_options(self, options):
        """Passes a dict of settings to the providers, which may change between runs.

        Args:
            options: The settings, by their names in onnxruntime.
        """
        placement.set_dynamic_options(runner_of(self).current(), options)

    def release_captured_graph(self, graph_annotation_id=0):
        """Forgets the graph that a provider captured under this `gpu_graph_id`, and its values.

        Args:
            graph_annotation_id: The `gpu_graph_id` of the runs that captured it.
        """
        placement.release_graph(runner_of(self).current(), graph_annotation_id)

    def get_tuning_results(self):
        """An empty list on the CPU, which tunes nothing. The C API cannot ask other providers."""
        if runner_of(self).current().options.offloads:
            raise OrtError(NO_TUNING)
        return []

    def set_tuning_results(self, results, *, error_on_invalid=False):
        """Warns that they cannot be applied, or raises if `error_on_invalid`.

        Args:
            results: What `InferenceSession.get_tuning_results` returned.
            error_on_invalid: Whether to raise OrtError instead of warning.
        """
        if results and error_on_invalid:
            raise OrtError(NO_TUNING)
        if results:
            warnings.warn(NO_TUNING)

    def end_profiling(self):
        """Writes the profile that the option `profile_prefix` asked for, and returns its path."""
        return runner_of(self).current().end_profiling()

    def get_profiling_start_time_ns(self):
        """The time that the profile's events count from, in nanoseconds of onnxruntime's clock."""
        return runner_of(self).current().profiling_start_time_ns()

    def explain(self):
        """Says which nodes ortcy accelerated, and why not the others.

        Returns:
            An Explanation: a list with a report for each candidate node, which prints as a table.

        Example:
            >>> [report.accelerated for report in ortcy.OrtSession("model.onnx").explain()]
            [True]
        """
        return Explanation(runner_of(self).current().prepared.reports)

    @property
    def classes_(self):
        """A classifier's labels, in the order of its columns of scores.

        It is None for other models, and where an export has lost them, as skl2onnx's one-vs-one
        does.
        """
        labels = runner_of(self).current().prepared.labels
        if labels is None:
            return None
        return np.array(labels, object if isinstance(labels[0], str) else np.int64)

    def close(self):
        """Frees the model once the runs in progress have ended. Later calls raise OrtError.

        The outputs of earlier runs stay valid. The end of a `with` block closes the session too.
        """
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


def _sibling(OrtSession session not None, model):
    """A session for another model, with the same options."""
    options = runner_of(session).current().options
    options = replace(options, optimized_file_path=None, profile_prefix=None)
    sibling = OrtSession.__new__(OrtSession)
    with new_lock():  # a fork waits for the load
        open_once(sibling, Model(prepare(model, options), options))
    return sibling


def _compiled_method(OrtSession session not None, position, columns, example, method):
    """The arguments are those of MethodCall."""
    return CompiledMethod(MethodCall(runner_of(session), position, columns, example, method))


def _options(OrtSession session not None):
    """The options that the session was opened with."""
    return runner_of(session).current().options


def _roles(OrtSession session not None):
    """Which of the model's outputs are answers, and which of its inputs they need."""
    prepared = runner_of(session).current().prepared
    if not prepared.source.is_onnx:
        return Roles()
    return prepared.roles or find_roles(prepared.source.content())


def _conformed(OrtSession session not None, name, value):
    """`value` as the array that an input would read, unless that input is no tensor."""
    cdef Side side = runner_of(session).current().inputs
    cdef Py_ssize_t position = side.find(name, "input")
    return conform_input(side, position, value, ARRAY) if side.ports[position].element else value


# Stored pickles name this function.
def _unpickle(kind, state):
    session = OrtSession.__new__(kind)
    open_once(session, pickling.restore(state))
    return session
