"""Compiles to the instructions of a RowProgram, which kernels/rows runs."""
