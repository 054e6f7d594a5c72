"""Operators that users write in Python or Cython."""
