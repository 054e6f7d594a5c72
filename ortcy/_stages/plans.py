"""The ways in which some steps answer data of one layout."""

from collections.abc import Callable
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any

import numpy as np

from ortcy._inputs.layout import Layout
from ortcy._ir.program import Program
from ortcy._predict.served import Served
from ortcy._stages.containers import rebuilt
from ortcy.errors import InputError


@dataclass(frozen=True)
class ByPython:
    """Leaves the data to a function of it and the wanted outputs."""

    run: Callable[[Any, list[int]], list[Any]]

    def answer(self, data: Any, layout: Layout, wanted: list[int]) -> list[Any]:
        return self.run(data, wanted)


@dataclass(frozen=True)
class IntoContainer:
    """Gives the result to a stage in Python, in a container like `template`."""

    served: Served
    template: Any

    def answer(self, data: Any, layout: Layout, wanted: list[int]) -> list[Any]:
        (matrix,) = self.served.answer(data, layout, wanted)
        return [rebuilt(self.template, matrix, data)]


@dataclass(frozen=True)
class WithoutStoredZeros:
    """For a program that takes each 0 of a sparse matrix or frame to be absent."""

    served: Served

    def answer(self, data: Any, layout: Layout, wanted: list[int]) -> list[Any]:
        if hasattr(data, "tocsr"):
            has_zeros = data.count_nonzero() < data.nnz
        else:
            has_zeros = not all(column.array.sp_values.all() for _, column in data.items())
        if has_zeros:
            raise InputError("the sparse matrix stores zeros, which the model tells from gaps")
        return self.served.answer(data, layout, wanted)


def fingerprint(program: Program) -> bytes:
    """Returns the same bytes for programs of one model that compute the same."""
    digest, numbers = blake2b(repr(program.description).encode()), {}
    for number, value in enumerate(program.values()):
        numbers[value] = number
        digest.update(repr((value.op, [numbers[x] for x in value.arguments])).encode())
        for name, attribute in value.attributes.items():
            if isinstance(attribute, np.ndarray) and attribute.dtype.kind != "O":
                digest.update(f"{attribute.dtype}{attribute.shape}".encode() + attribute.tobytes())
            elif name not in ("forest", "vectorizer"):  # which no layout changes
                listed = attribute.tolist() if isinstance(attribute, np.ndarray) else attribute
                digest.update(repr(listed).encode())
    return digest.digest()
