"""A booster's answers with an offset for each row, or from fewer rounds.

The program is cut at its margins. The first part gives those of the chosen trees, and the second
turns the margins, with their offsets, into answers.
"""

import operator
from dataclasses import replace
from typing import Any

import numpy as np

from ortcy._dtypes import Array
from ortcy._ir.description import Description
from ortcy._ir.explained import Explained
from ortcy._ir.program import Output, Program
from ortcy._ir.value import Value
from ortcy._load.programs import ProgramSource
from ortcy._predict.original import Original, Setting
from ortcy._predict.served import Served
from ortcy.errors import InputError, ModelError
from ortcy.session import OrtSession, _sibling

Rounds = tuple[int, int]  # the first, and the one after the last. An end of 0 stands for all
ALL_ROUNDS = (0, 0)
_MARGINS = "ortcy/margins"


def checked_rounds(iteration_range: Any) -> Rounds:
    try:
        first, end = map(operator.index, ALL_ROUNDS if iteration_range is None else iteration_range)
    except (TypeError, ValueError):
        raise TypeError(
            f"iteration_range must be two integers, not {iteration_range!r:.80}"
        ) from None
    return first, end


def _chosen_trees(explained: Explained, rounds: Rounds) -> range:
    """Returns the library's numbers of the trees of these rounds."""
    if rounds == ALL_ROUNDS:
        return range(explained.tree_count)
    if not explained.round_size:
        raise ModelError("iteration_range needs a booster of plain trees, as many in each round")
    count = explained.tree_count // explained.round_size
    first, end = rounds[0], rounds[1] or count
    if not 0 <= first < end <= count:
        raise ValueError(
            f"iteration_range is {rounds}, and the model has {count:,} rounds. "
            "If it stopped early, it has only those up to the best one"
        )
    return range(first * explained.round_size, end * explained.round_size)


def _with_trees(program: Program, chosen: range, keeps_start: bool) -> Program:
    """Drops the other trees. XGBoost's base score is in constant ones, which have the last ids."""
    program = program.spelled_out()
    sums, explained = program.estimator, program.explained
    assert sums is not None and explained is not None
    forest = sums.attributes["forest"]
    links = forest.roots.copy()
    while (is_branch := links >= 0).any():
        links[is_branch] = forest.true_children[links[is_branch]]
    ids = forest.leaves.tree_ids[~links]
    is_kept = (ids >= chosen.start) & (ids < chosen.stop)
    is_kept |= (ids >= explained.tree_count) & keeps_start
    if not is_kept.any():
        raise ModelError("the model has no trees")
    fewer = Value("forest", *sums.arguments, forest=replace(forest, roots=forest.roots[is_kept]))
    return program.substituted({sums: fewer})


def _margins_of(program: Program) -> Value:
    name = program.description.methods["decision_function"]
    (margins,) = (output.value for output in program.outputs if output.name == name)
    while margins.is_alias:
        (margins,) = margins.arguments
    return margins


def _link(program: Program, scale: float) -> Program:
    """Returns the part of a program that follows its margins, which it multiplies by `scale`."""
    margins = _margins_of(program)
    x = Value("input", name=_MARGINS, dtype=margins.dtype, width=margins.width)
    outputs = program.substituted({margins: x if scale == 1 else x * scale}).outputs
    name = program.description.methods["decision_function"]
    outputs = [replace(output, value=x) if output.name == name else output for output in outputs]
    return Program(inputs=[x], outputs=outputs)


def _offsets_for(margins: Array, base_margin: Any) -> Array:
    try:
        offsets = np.asarray(base_margin, margins.dtype)
    except (TypeError, ValueError) as error:
        raise InputError(f"base_margin must hold numbers: {error}") from None
    if offsets.ndim and offsets.shape not in (margins.shape, (margins.size,)):
        raise InputError(
            f"base_margin has the shape {offsets.shape}, and the margins have {margins.shape}"
        )
    offsets = offsets.reshape(margins.shape) if offsets.ndim else offsets + np.zeros_like(margins)
    if len(missing := np.argwhere(np.isnan(offsets))):
        raise InputError("its offset is missing", row=int(missing[0, 0]))
    return offsets


class AdjustedBooster:
    """Runs some rounds of a model. With `has_offsets`, each run takes those of its rows."""

    def __init__(
        self,
        original: Original,
        setting: Setting,
        session: OrtSession,
        description: Description,
        rounds: Rounds,
        has_offsets: bool,
    ) -> None:
        program = original.program(to_explain=True)
        if program is None or program.explained is None or not program.explained.booster:
            raise ModelError(
                "base_margin and iteration_range need a model that ends in XGBoost, LightGBM or "
                "CatBoost: its object, its own file, or what this release's convert made of it, "
                "before accelerate"
            )
        explained, description = program.explained, original.description or description
        chosen = _chosen_trees(explained, rounds)
        replaces_start = has_offsets and explained.booster == "xgboost"
        if len(chosen) < explained.tree_count or (replaces_start and not explained.starts):
            program = _with_trees(program, chosen, keeps_start=not replaces_start)
        # What the margins have that the library leaves out. CatBoost's bias goes with round 0.
        self._surplus = np.array(explained.starts * replaces_start or [0.0])
        if explained.booster == "catboost" and chosen.start:
            self._surplus = np.nan_to_num([addend for *_, addend in explained.margins], neginf=0)
        outputs = [Output(_MARGINS, _margins_of(program))]
        front = replace(program, outputs=outputs, explained=None, estimator=None)
        switches = {x.name: is_on for x, is_on in zip(description.switches, setting, strict=True)}
        self._front = Served(_sibling(session, ProgramSource(front, switches)), description)
        scale = explained.tree_count / len(chosen) if explained.averages and chosen else 1
        self._link = _sibling(session, ProgramSource(_link(program, scale)))

    def run(self, data: Any, base_margin: Any, wanted: list[int]) -> list[Array]:
        margins = self._front.run(data, [0])
        margins = margins - self._surplus.astype(margins.dtype)
        if base_margin is not None:
            margins += _offsets_for(margins, base_margin)
        results = self._link.run([margins])
        return [results[position] for position in wanted]
