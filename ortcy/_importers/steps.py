"""Imports some consecutive steps of a model, for one layout of data or for a stored file."""

import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from ortcy._importers.answers import Answers, build_program
from ortcy._importers.boosters import booster_of, packages_of
from ortcy._importers.data import Data
from ortcy._importers.errors import ImportAgain, NeedsDtypes, NeedsPython, OtherColumns, blaming
from ortcy._importers.function_tables import tabulate_functions
from ortcy._importers.guessing import Guess, guessed
from ortcy._importers.inputs import Inputs, Memory, NotedDtypes
from ortcy._importers.packages import has_importer, importer_of, version_of
from ortcy._importers.tracing.columns import text_dtype
from ortcy._importers.tracing.guards import guards_in_progress
from ortcy._importers.tracing.registered import is_registered
from ortcy._ir.ops import TEXT
from ortcy._ir.program import Program
from ortcy._values.frames import as_frame
from ortcy.errors import ModelError

_MOST_NAMES = 2**17


def _remembered_booster(step: Any, memory: Memory, missing: float | None = None) -> Any:
    with blaming(step):
        return memory.recall(step, "booster", lambda: booster_of(step, missing))


def _is_matrix_of_floats(probe: Any) -> bool:
    if probe is None or hasattr(probe, "tocsr"):
        return True
    return np.ndim(probe) == 2 and np.asarray(probe).dtype.kind == "f"


def columns_of(step: Any, memory: Memory, sample: Any = None) -> tuple[int, list[str]]:
    """Returns the number and the names of the columns that a step was fitted on."""
    if booster := _remembered_booster(step, memory):
        return booster.feature_count, booster.feature_names
    if find_columns := importer_of(step, "columns"):
        count, names = find_columns(step)
        if names is None and (frame := as_frame(sample)) is not None:
            names = list(map(str, frame.names()))
        return count, names if len(names or ()) == count else []
    attributes = getattr(step, "__dict__", {})
    if type(step).__name__ == "DictVectorizer" and "feature_names_" in attributes:
        from ortcy._importers.sklearn.records import keys_of

        return len(keys := keys_of(step)), list(keys)
    listed = attributes.get("steps") or attributes.get("transformer_list", ())
    inner = [x for _, x in listed if x is not None and not isinstance(x, str)]
    if (first := next(iter(inner), attributes.get("best_estimator_"))) is not None:
        return columns_of(first, memory, sample)
    if attributes.get("cv") == "prefit" and "named_estimators_" in attributes:
        each = [columns_of(member, memory, sample)[1] for member in step.estimators_]
        if all(each):  # members that were fitted apart may each have other columns
            names = list(dict.fromkeys(name for names in each for name in names))
            return len(names), names
    if "n_features_in_" in attributes or (
        "sklearn" in packages_of(step) and hasattr(step, "n_features_in_")
    ):
        # A wrapper takes LightGBM's names over, which are numpy's strings.
        return step.n_features_in_, list(map(str, getattr(step, "feature_names_in_", ())))
    if (frame := as_frame(sample)) is not None:
        return len(frame.names()), list(map(str, frame.names()))
    return (*getattr(sample, "shape", (0,)), 1)[1], []  # a vectorizer takes one column


def with_names(data: Data, steps: Sequence[Any]) -> Data:
    """Adds the library's names for the table that the last of some steps reads, if it has any."""
    *transformers, last = (step for step in steps if step is not None and not isinstance(step, str))
    if not transformers or data.width > _MOST_NAMES:
        return data
    names: Any = None
    is_lost = False  # a step gave no names, so only one that was fitted on a frame knows them
    for step in transformers:
        is_lost &= not hasattr(step, "feature_names_in_")
        try:
            names = None if is_lost else step.get_feature_names_out(names)
        except (AttributeError, TypeError, ValueError):
            names, is_lost = None, True
    if is_lost:
        # LightGBM makes names up for an array.
        fitted = map(str, getattr(last, "feature_names_in_", ()))
        names = [name for name in fitted if not name.startswith("Column_")]
    return replace(data, names=list(map(str, names)))


def _is_users_class(step: Any) -> bool:
    """Whether it may be worth tracing, though it does not derive from scikit-learn's classes."""
    path = getattr(sys.modules.get(type(step).__module__), "__file__", None) or ""
    return "sklearn" in sys.modules and "-packages" not in path


def _library_of(steps: Sequence[Any]) -> str:
    if len(steps) == 1 and has_importer(steps[0]) and "sklearn" not in packages_of(steps[0]):
        return f"{type(steps[0]).__module__.partition('.')[0]} {version_of(steps[0])}"
    import sklearn

    return f"scikit-learn {sklearn.__version__}"


@dataclass(frozen=True, eq=False)
class Steps:
    """Steps that are compiled into one program.

    Attributes:
        steps: Transformers, and perhaps an estimator after them.
        gives_features: Whether the last step is asked to transform, and not to predict.
        feeds_python: Whether a Python stage reads the result, which needs the library's bits.
        supplied: Steps that stand for the results of Python stages, each with their number. These
            follow the first step's own columns.
        as_object: Whether a bare booster's `predict` answers as that object's does.
        may_guess: Whether a first step of the user's is compiled though its columns are unknown.
        known_dtypes: The `noted_dtypes` of an import with a probe, for one that has none.
        tabulates: Whether tables of the sample's values replace the user's functions of a value.
        memory: Keeps what is slow to make, and the same for all layouts, between imports.
    """

    steps: Sequence[Any]
    gives_features: bool = False
    feeds_python: bool = False
    supplied: Sequence[tuple[Any, int]] = ()
    sample: Any = None
    missing: float | None = None
    as_object: bool = True
    may_guess: bool = True
    known_dtypes: NotedDtypes = field(default_factory=dict)
    tabulates: bool = False
    memory: Memory = field(default_factory=Memory)

    @property
    def guess(self) -> Guess | None:
        """The columns that were guessed, if neither the first step nor a sample shows any."""
        guess: Guess | None = self.memory.guesses.get(id(self.steps[0]))
        return guess if self.sample is None and self.may_guess else None

    def _inputs(self, probe: Any, guess: Guess | None) -> tuple[Inputs, int]:
        count, names = columns_of(self.steps[0], self.memory, probe if guess else self.sample)
        if guess and probe is None:
            count, names = guess.count, list(guess.names)
        extra = [f"ortcy/{i}" for i in range(sum(width for _, width in self.supplied))]
        if extra:
            names = (names or [f"x{index}" for index in range(count)]) + extra
        inputs, first = Inputs(count + len(extra), names, self.sample, self.memory), count
        for step, width in self.supplied:
            inputs.supplied[id(step)], first = range(first, first + width), first + width
        inputs.is_guess, inputs.may_guess = bool(guess) and probe is None, self.may_guess
        inputs.known_dtypes = self.known_dtypes
        return inputs, count

    def _answers(self, data: Data, wants_names: bool) -> tuple[Answers, str]:
        *transformers, last = self.steps
        if booster := None if transformers else _remembered_booster(last, self.memory):
            with blaming(last):
                return booster.answer(replace(data, step=last)), booster.library
        from ortcy._importers.sklearn.registry import answer, transform

        library = _library_of(self.steps)
        for step in transformers:
            data = transform(step, data)
        if not self.gives_features:
            has_names = data.inputs.traced and data.names  # which the last traced step has given
            is_named = wants_names and not has_names
            return answer(last, with_names(data, self.steps) if is_named else data), library
        data = transform(last, data)
        if data.inputs.traced and (self.feeds_python or not _is_matrix_of_floats(data.probe)):
            # A program gives floats, where the user's code may give integers, text or a vector.
            reason = "its result is needed in the very form that its own code gives"
            raise NeedsPython(data.inputs.traced[-1], reason)
        if self.feeds_python:
            data.needs_exact_values("a step in Python reads the result")
            data.inputs.has_cuts = True
        with blaming(last):
            features = data.as_passed_on().compute()
        data.inputs.result = data
        return Answers(prediction=features, is_transform=True), library

    def to_program(
        self, probe: Any = None, *, tells_none_apart: bool = False
    ) -> tuple[Program, Inputs]:
        """Returns the program, and all that its importers noted.

        Args:
            probe: A few rows that the library takes. The program is then for data of their layout,
                and may leave rows to the library. Without any it is for a stored file.
            tells_none_apart: Whether None in a column of text is what scikit-learn makes of it,
                and not simply a missing value.

        Raises:
            NeedsPython: One of the steps cannot be compiled.
        """
        if self.missing is not None and (
            self.steps[1:] or "xgboost" not in packages_of(self.steps[0])
        ):
            raise ModelError("only an XGBoost model takes the argument `missing`")
        for step in self.steps:
            if not (
                _remembered_booster(step, self.memory, self.missing)
                or "sklearn" in packages_of(step)
                or is_registered(step)
                or has_importer(step)
                or _is_users_class(step)
            ):
                raise NeedsPython(step, f"ortcy has no importer for its step {type(step).__name__}")
        attempt = partial(self._imported, probe, tells_none_apart)
        with np.errstate(all="ignore"), warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of unknown categories, and the like
            try:
                return attempt(self.guess)
            except OtherColumns:
                self.memory.guesses[id(self.steps[0])] = guessed(attempt, self.steps[0])
                return attempt(self.guess)

    def _imported(
        self, probe: Any, tells_none_apart: bool, guess: Guess | None
    ) -> tuple[Program, Inputs]:
        """Starts again whenever traced code has shown another column's dtype."""
        while True:
            with blaming(self.steps[0]):
                inputs, count = self._inputs(probe, guess)
            inputs.observe(probe, count, tells_none_apart)
            is_vector = guess.is_vector if guess else getattr(self.sample, "ndim", 2) == 1
            data = replace(Data.of_user(inputs).select(range(count)), probe=probe)
            data = replace(data, is_private=not self.feeds_python, is_vector=is_vector)
            data = replace(data, is_joined_by_index=self.gives_features)
            token = guards_in_progress.set(inputs.guards)
            try:
                answers, library = self._answers(data, wants_names=probe is None)
                if self.tabulates:
                    inputs.last_steps.append(partial(tabulate_functions, inputs))
                with blaming(self.steps[0]):
                    return build_program(inputs, answers, library, self.as_object), inputs
            except NeedsDtypes:
                self._note_later_texts()
            except ImportAgain:
                pass
            except NeedsPython:
                if (
                    not inputs.may_have_misread
                    or probe is not None
                    or self.memory.knows_later_texts
                ):
                    raise
                self._note_later_texts()
            finally:
                guards_in_progress.reset(token)

    def _note_later_texts(self) -> None:
        """Takes for text the columns that the first step to know their names reads as text."""
        self.memory.knows_later_texts = True
        later = [i for i, x in enumerate(self.steps) if i and hasattr(x, "feature_names_in_")]
        with suppress(NeedsPython):
            if later:
                program, inputs = replace(self, steps=self.steps[later[0] :]).to_program()
                texts = {x.attributes["name"] for x in program.inputs if x.dtype == TEXT}
                for column in inputs.columns.values():
                    if column.input in texts:
                        inputs.note_hint(column.place, text_dtype())
