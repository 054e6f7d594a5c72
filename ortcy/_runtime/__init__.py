"""onnxruntime's library: loading it, calling it, and reading what it says of a model."""
