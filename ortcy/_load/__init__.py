"""From a path or bytes to a loaded model."""
