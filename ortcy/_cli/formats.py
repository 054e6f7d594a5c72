"""A table file's format, which its name tells."""

import os
from dataclasses import dataclass
from pathlib import PurePath

_KINDS = {"csv": "csv", "txt": "csv", "tsv": "tsv", "tab": "tsv", "parquet": "parquet"}
_KINDS |= {"pq": "parquet", "jsonl": "jsonl", "ndjson": "jsonl", "json": "json"}
_CODECS = {"gz": "gzip", "bz2": "bz2", "zst": "zstd", "lz4": "lz4"}
ENDINGS = "csv, tsv, json or jsonl, alone or followed by .gz, .bz2, .zst or .lz4; or parquet"
STANDARD_STREAM = "-"


@dataclass(frozen=True)
class Format:
    kind: str
    codec: str | None = None


def format_in(name: str) -> Format | None:
    """Of a name such as `rows.csv.gz`, or of its ending alone."""
    endings = PurePath(name).name.lower().split(".")
    codec = _CODECS.get(endings[-1])
    kind = _KINDS.get(["", *endings][-2] if codec else endings[-1])
    return Format(kind, codec) if kind and not (codec and kind == "parquet") else None


def format_of(path: str, chosen: Format | None, flag: str) -> Format:
    if path != STANDARD_STREAM and os.path.isdir(path):
        return Format("parquet")
    found = chosen or (Format("csv") if path == STANDARD_STREAM else format_in(path))
    if found is None:
        raise ValueError(f"its name does not tell its format; give {flag} with {ENDINGS}")
    return found
