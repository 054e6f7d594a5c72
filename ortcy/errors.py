"""The exceptions that ortcy raises. Stored pickles name them, so they stay in this module."""


class OrtError(RuntimeError):
    """The base of all ortcy's errors, and the error of a run that fails inside the model."""


class RuntimeUnavailable(OrtError):
    """onnxruntime, or a provider that was asked for, is missing or too old."""


class ModelError(OrtError, ValueError):
    """A model cannot be loaded or pickled: it is damaged or unsupported, or a file changed."""


class InputError(OrtError, ValueError):
    """The values or names given to a call do not fit the model's inputs or outputs."""


class RunCancelled(OrtError):
    """A run was stopped before its end, by `RunOptions.terminate` or, as RunTimeout, by time."""


class RunTimeout(RunCancelled, TimeoutError):
    """A run was stopped because it outlasted its `timeout`."""
