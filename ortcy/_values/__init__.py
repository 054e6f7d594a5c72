"""Python's values on their way to and from the runtime's."""
