"""Reads and writes table files, through pyarrow. docs/guide/files.md says what they hold."""

from ortcy._cli.terminal import UserError

try:
    from pyarrow import cpu_count as cpu_count  # which OMP_NUM_THREADS limits
except ModuleNotFoundError:
    raise UserError('table files need pyarrow; run: pip install "ortcy[files]"') from None
