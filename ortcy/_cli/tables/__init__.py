"""Reads and writes table files, through pyarrow. docs/files.md describes what they may hold."""

from importlib.util import find_spec

from ortcy._cli.terminal import UserError

if find_spec("pyarrow") is None:
    raise UserError('table files need pyarrow; install it with: pip install "ortcy[files]"')


def core_count() -> int:
    """As Arrow counts them, so OMP_NUM_THREADS sets a limit."""
    import pyarrow

    return int(pyarrow.cpu_count())
