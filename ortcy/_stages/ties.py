"""Asks the library about only those rows of a batch that have a tie, such as among neighbours."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from ortcy._dtypes import Array
from ortcy._importers.inputs import LikeBatch
from ortcy._inputs.layout import layout_of
from ortcy._ir.ops import FLOAT32
from ortcy._ir.program import Output, Program
from ortcy._ir.value import Value, concat
from ortcy._predict.served import Served


class TiedRows:
    """Runs a program without its checks for ties, and has the library answer the rows with one.

    Args:
        program: The program with all its checks.
        checks: Those for ties, each with what lets the library answer rows apart from their batch.
        serve: Compiles a program. It is called only once a batch has such a row.
    """

    def __init__(
        self,
        program: Program,
        checks: Mapping[Value, LikeBatch | None],
        serve: Callable[[Program], Served],
    ) -> None:
        self._program, self._checks, self._serve = program, checks, serve
        self.can_ask_apart = any(checks.values())

    @cached_property
    def _served(self) -> Served:
        program = self._program
        flags = Output(
            "ortcy/is_clear", concat([x.arguments[0] for x in self._checks]).astype(FLOAT32)
        )
        checks = [check for check in program.checks if check not in self._checks]
        return self._serve(replace(program, checks=checks, outputs=[*program.outputs, flags]))

    def clear_rows(self, data: Any) -> Array:
        """Returns the indices of the rows without a tie."""
        flags = len(self._program.outputs)
        return np.flatnonzero(self._served.answer(data, layout_of(data), [flags])[0].all(axis=1))

    def answer(self, data: Any, wanted: list[int], ask: Callable[[Array], list[Any]]) -> list[Any]:
        """`ask` takes the indices of some rows, and returns the library's answers for them."""
        flags = len(self._program.outputs)
        *answers, is_clear = self._served.answer(data, layout_of(data), [*wanted, flags])
        if not len(tied := np.flatnonzero(~is_clear.all(axis=1))):
            return answers
        if not is_clear[:, [x is None for x in self._checks.values()]].all():
            tied = np.arange(len(is_clear))
        with ExitStack() as stack:
            for like_batch in filter(None, self._checks.values()):
                stack.enter_context(like_batch(len(is_clear)))
            expected = ask(tied)
        for ours, theirs in zip(answers, expected, strict=True):
            joined = np.hstack(theirs) if isinstance(theirs, list) else np.asarray(theirs)
            ours[tied] = joined.astype(ours.dtype).reshape(len(tied), *ours.shape[1:])
        return answers
