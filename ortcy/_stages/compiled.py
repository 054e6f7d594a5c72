"""Consecutive steps that are compiled, once for each layout of data that they are given."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from ortcy._compile.shared import SharedForests
from ortcy._importers import observing
from ortcy._importers.boosters import packages_of
from ortcy._importers.errors import TOO_CLOSE, NeedsPython
from ortcy._importers.inputs import Inputs, NotedDtypes
from ortcy._importers.packages import has_importer
from ortcy._importers.steps import Steps
from ortcy._inputs.layout import Layout, layout_of
from ortcy._ir.program import Program
from ortcy._load.programs import ProgramSource
from ortcy._predict.dispatch import Dispatcher
from ortcy._predict.guarded import Guarded
from ortcy._predict.original import Original, Setting
from ortcy._predict.precision import Precisions
from ortcy._predict.records import with_absent_keys
from ortcy._predict.served import Served
from ortcy._predict.stored import Outputs, StoredModel
from ortcy._stages import checking, containers
from ortcy._stages.library import METHODS, as_array, has_attribute, run_steps
from ortcy._stages.plans import ByPython, IntoContainer, WithoutStoredZeros, fingerprint
from ortcy._stages.probes import probes_for
from ortcy._stages.ties import TiedRows
from ortcy._system.locks import new_lock
from ortcy.errors import InputError, ModelError
from ortcy.session import OrtSession, _sibling

MOST_CHECKED_ROWS = 256  # of the first batch of a layout
_RAWEST_FIRST = ("decision_function", "predict_proba", "predict")
_NOT_EXPLAINED = (
    "only the library gives its answer, as for a tie among neighbours, so no contributions would "
    "add up to that; leave it out, or `save` the model and use the file to predict and to explain"
)
_WIDEST_REBUILT = 1024  # a sparse result, which is dense on its way to a stage in Python


@dataclass
class Context:
    """What all stages of one model share.

    Attributes:
        options: For each OrtSession.
        with_python: Makes the stages for some steps, one of which has turned out to need Python.
    """

    options: dict[str, Any]
    with_python: Callable[["CompiledSteps", NeedsPython], Callable[[Any, Sequence[str]], list[Any]]]
    forests: SharedForests = field(default_factory=SharedForests)
    sessions: list[OrtSession] = field(default_factory=list)  # which keep the shared forests alive

    def open(self, program: Program) -> OrtSession:
        source: Any = ProgramSource(program, shared=self.forests)
        first = next(iter(self.sessions), None)
        self.sessions.append(
            _sibling(first, source) if first else OrtSession(source, **self.options)
        )
        return self.sessions[-1]


class LibraryRefuses(Exception):
    """The library raised for some rows. Its exception is the cause."""


@contextmanager
def _asking(is_quiet: bool = True) -> Iterator[None]:
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings() if is_quiet else nullcontext():
            if is_quiet:
                warnings.simplefilter("ignore")
            yield
    except Exception as error:  # each library has errors of its own
        raise LibraryRefuses from error


class CompiledSteps:
    """Raises NeedsPython if one of the steps cannot be compiled for the training's layout.

    A first import, which observes nothing, tells which columns the steps read. The steps are then
    run on probe rows, imported again with what that showed, and compared with the result. The same
    happens with the first batch of each new layout.

    Args:
        steps: The steps.
        context: What they share with the model's other stages.
        is_first: Whether they read the user's data, and not the result of a stage in Python.
    """

    def __init__(self, steps: Steps, context: Context, is_first: bool = True) -> None:
        self.steps, self.context, self.lock = steps, context, new_lock()
        self.program, inputs = steps.to_program()
        self.description, self.outputs = self.program.description, Outputs(self.program.description)
        self.outputs.locate([output.name for output in self.program.outputs])
        count = inputs.count - sum(width for _, width in steps.supplied)
        self.schema = containers.schema_of(self.program, inputs, count).with_sample(steps.sample)
        if steps.guess:  # each layout has columns of its own
            self.description = replace(
                self.description, feature_count=0, feature_names=[], columns=[]
            )
            self.schema = replace(self.schema, names=())
        self._rewritten: set[Layout] = set()  # the layouts that the user's code does not take
        self.notes: list[tuple[Layout, NeedsPython]] = []
        self._checker, self._sessions = checking.Checker(), {}  # type: ignore[var-annotated]
        self._originals: dict[Any, Original] = {}
        self._tied_rows: dict[Any, TiedRows] = {}  # by plan
        self._may_differ = False  # whether a plan can answer otherwise than its bare program
        self._bare_programs: dict[tuple[Original, Setting], Served] = {}
        self._probe, self.is_traced = None, bool(inputs.traced)
        self._objections = inputs.objections
        self._calls_functions = any(x.function for x in self.program.description.columns)
        self._training_dtypes: NotedDtypes = {}
        self.has_own_code = not all(map(has_importer, inputs.traced))
        # NGBoost takes a frame's columns by position, and so we do a record's.
        self._forgets_names = "ngboost" in packages_of(steps.steps[0]) and not inputs.names
        self.needs_library = len(steps.steps) > 1 or bool(self.description.switches)
        self.default: Any = (
            self._plan_for_training(inputs) if is_first and not steps.guess else None
        )
        if self.default is None:  # nothing is known to be right, so the first batch is checked
            self.served = self._serve(self.program)
        else:
            self.served = getattr(self.default, "served", self.default)
        self.dispatcher = Dispatcher(self)
        self.run = self.dispatcher.run

    @property
    def session(self) -> OrtSession:
        return self.served.session

    def answer(self, data: Any, methods: Sequence[str]) -> list[Any]:
        return self.outputs.finished(methods, self.run(data, self.outputs.positions_of(methods)))

    def _serve(self, program: Program) -> Served:
        if (key := fingerprint(program)) not in self._sessions:
            self._sessions[key] = Served(self.context.open(program), program.description)
        served: Served = self._sessions[key]
        return served

    def _expected(self, table: Any) -> dict[str, Any]:
        """Returns the library's answers, for each method that its object really has."""
        methods = [x for x in METHODS if x in self.outputs.positions]
        last = self.steps.steps[-1]
        is_bare = not has_attribute(last, "classes_")
        if self.description.classes and not self.steps.as_object and is_bare:
            methods.remove("predict")  # a bare booster's gives probabilities, and a file's labels
        methods = [x for x in methods if has_attribute(last, x)] or methods
        with _asking():
            table = table.copy() if hasattr(table, "copy") else table  # a step may work in place
            answers = run_steps(self.steps.steps, methods, table, self.steps.missing)
        return dict(zip(methods, answers, strict=True))

    def _plan_for_training(self, inputs: Inputs) -> Any:
        """Returns the plan for data without dtypes, or None if the library refuses all probes."""
        if (sample := self.steps.sample) is not None and containers.has_rows(sample):
            try:
                self._probe = self.for_library(sample, layout_of(sample))
                self.plan(self._probe, tells_none_apart=True)
            except LibraryRefuses as refusal:
                error = refusal.__cause__
                raise InputError(
                    f"this {type(self.steps.steps[-1]).__name__} fails on the sample "
                    f"({type(error).__name__}: {error!s:.200}); pass rows in the form that it was "
                    "trained on"
                ) from error
            probe = containers.rows_of(self._probe, slice(8))
            return self._compiled_plan(*self.steps.to_program(probe))
        for probe in probes_for(self.program, inputs, self.schema):
            probe = containers.as_records(probe) if self.description.key_separator else probe
            try:
                plan, self._probe = self.plan(probe), probe
                return plan
            except LibraryRefuses:
                continue
        return None

    def _compiled_plan(self, program: Program, inputs: Inputs, is_sparse: bool = False) -> Any:
        result = inputs.result
        self._training_dtypes = self._training_dtypes or inputs.noted_dtypes
        if self.steps.feeds_python:
            is_raw = np.array([result.dtype(index) is None for index in range(result.width)])
            is_raw |= result.columns["is_verbatim"]  # whose integers may be too large for a float
            loses_zeros = result.columns["pattern"].any() or result.width > _WIDEST_REBUILT
            if not containers.can_rebuild(result.probe, is_raw) or (
                result.is_sparse and loses_zeros
            ):
                raise NeedsPython(
                    self.steps.steps[-1], "a step in Python needs the very table that it makes"
                )
        plan: Any = self._serve(program)
        if self.steps.feeds_python:
            plan = IntoContainer(plan, result.probe)
        elif is_sparse and inputs.drops_stored_zeros:
            plan = WithoutStoredZeros(plan)
        has_ties = inputs.ties and type(plan) is Served and not self.steps.supplied
        if inputs.guards:
            plan = Guarded(getattr(plan, "served", plan), plan, inputs.guards)
        if has_ties:
            self._tied_rows.setdefault(plan, TiedRows(program, inputs.ties, self._serve))
        self.needs_library |= bool(inputs.observations or inputs.deferrals or inputs.guards)
        self._may_differ |= bool(inputs.deferrals or (is_sparse and inputs.drops_stored_zeros))
        checks = [check for check in program.checks if check not in inputs.deferrals]
        named = program.explained and self.program.explained
        explained = replace(program.explained, names=named.names) if named else None  # type: ignore[type-var]
        pairs = zip(program.members.items(), self.program.members.values(), strict=False)
        members = {value: replace(member, names=first.names) for (value, member), first in pairs}
        program = replace(program, checks=checks, explained=explained, members=members)
        original = Original(program=program)
        self._originals.setdefault(getattr(plan, "served", plan), original)
        return plan

    def plan(self, probe: Any, fed: Any = None, tells_none_apart: bool = False) -> Any:
        """Compiles the steps for the layout of some rows, and checks the result on those.

        `fed` holds the same rows for the program, if that reads more columns than the library.
        """
        expected = self._expected(probe)
        if observing.is_sparse(probe) and any(x.fill_value for x in getattr(probe, "dtypes", ())):
            raise NeedsPython(
                self.steps.steps[0], "the sparse columns leave out another value than 0"
            )
        program, inputs = self.steps.to_program(probe, tells_none_apart=tells_none_apart)
        fed = probe if fed is None else fed
        plan = self._compiled_plan(program, inputs, observing.is_sparse(probe))
        rows, difference = self._difference(program, fed, expected)
        if difference and inputs.traced and fed is probe and len(rows) < checking.rows_in(probe):
            # One gap makes pandas spell all rows as floats, and the library answers such a batch.
            return self.plan(containers.rows_of(probe, rows), None, tells_none_apart)
        if (difference or (inputs.has_cuts and len(rows))) and (
            watch := checking.watching(program, inputs.observations)
        ):
            watched, results = self._answers_where_taken(watch, fed, [0])
            if (is_taken := np.isin(watched, rows)).any():
                checking.check_each_step(
                    results[0][is_taken], watched[is_taken], inputs.observations, inputs.has_cuts
                )
        if difference:
            raise NeedsPython(self.steps.steps[-1], difference)
        return plan

    def _answers_where_taken(self, program: Program, table: Any, wanted: list[int]) -> Any:
        served = self._serve(program)
        return checking.answers_where_taken(lambda x: served.answer(x, layout_of(x), wanted), table)

    def _difference(
        self, program: Program, table: Any, expected: dict[str, Any]
    ) -> tuple[Any, str]:
        """Returns the rows that were compared too. The library will answer the others."""
        wanted = self.outputs.positions_of(list(expected))
        rows, results = self._answers_where_taken(program, table, wanted)
        if not len(rows):
            for method, answer in expected.items():
                self._checker.note_spread(method, answer)
            return rows, ""
        ours, count = dict(zip(expected, results, strict=True)), checking.rows_in(table)
        return rows, self._checker.difference(program, ours, expected, rows, count)

    def program_for_storage(self) -> Program:
        """Returns a program that needs no library. Raises NeedsPython unless it is right too."""
        if self._probe is not None:
            self._check_stored(self._stored_program, self._probe)
        return self._stored_program

    @cached_property
    def _stored_program(self) -> Program:
        if self._probe is None or not (self._training_dtypes or self._calls_functions):
            return self.program
        steps = replace(self.steps, known_dtypes=self._training_dtypes, tabulates=True)
        return steps.to_program()[0]

    def _check_stored(self, program: Program, probe: Any) -> None:
        description = program.description
        setting = Precisions(description).setting_for(probe)
        switches = [
            replace(x, is_on=on) for x, on in zip(description.switches, setting, strict=True)
        ]
        program = replace(program, description=replace(description, switches=switches))
        if tied := self._tied_rows.get(self.default):  # a file settles ties by its own rule
            with suppress(InputError):
                probe = containers.rows_of(probe, tied.clear_rows(probe))
        if not containers.row_count(probe):
            return
        if difference := self._difference(program, probe, self._expected(probe))[1]:
            raise NeedsPython(self.steps.steps[-1], difference)
        if self.is_traced and self.steps.sample is not None:
            try:
                self._serve(program).answer(probe, layout_of(probe), [0])
            except InputError as error:
                if TOO_CLOSE in str(error):  # so ordinary data lies on the edges
                    reason = f"a file would refuse rows like those of the sample ({error})"
                    raise NeedsPython(self.steps.steps[0], reason) from None

    def for_library(self, data: Any, layout: Layout) -> Any:
        table = self._as_table(data, layout)
        return self._as_written_for(table) if layout in self._rewritten else table

    def _as_written_for(self, table: Any) -> Any:
        order = self.steps.guess.names if self.steps.guess else ()
        return containers.as_written_for(table, self.schema, order)

    def _as_table(self, data: Any, layout: Layout) -> Any:
        if self.description.key_separator:
            return containers.as_records(data)
        if containers.holds_records(data, layout) and self.steps.guess:
            return self.schema.frame_of(data)
        if containers.holds_records(data, layout) and self.schema.names:
            try:
                return self.schema.frame_of(data)
            except InputError:  # a record need not have the columns that no step reads
                names = self.schema.names
                read = [x.place for x in self.description.columns if x.input]
                return self.schema.frame_of(
                    data, [names[i] for i in read if i < len(names)] or None
                )
        if isinstance(data, np.ma.MaskedArray) and data.dtype.kind == "f":
            data = data.filled(np.nan)
        is_one_row = layout.kind == "array" and data.ndim == 1 < self.description.feature_count
        return data[None] if is_one_row else self.schema.arranged(data)

    def plan_for(self, layout: Layout, data: Any) -> tuple[Any, bool]:
        """Returns the plan for a new layout, and whether it holds for all data of that layout."""
        fallback = self.served if self.default is None else self.default
        if self.steps.feeds_python and self.default is None:
            fallback = ByPython(self.ask_library)
        if self.steps.guess:
            fallback = ByPython(self._ask_or_refuse)
            if layout.kind == "mixed":  # whose records may have any keys
                return fallback, True
        is_untyped = containers.holds_records(data, layout) and not layout.dtypes
        if (is_untyped and self.default is not None) or self._may_crash_on(layout):
            return fallback, True
        try:
            with _asking():
                table = self.for_library(data, layout)
                if not containers.row_count(table):
                    return fallback, False
        except LibraryRefuses:
            return fallback, False
        with self.lock:
            is_native = not containers.holds_records(data, layout)
            if plan := self._plan_for_some_rows(layout, table, is_native):
                return plan, True
            with suppress(LibraryRefuses):
                with _asking():
                    other = self._as_written_for(table) if self.has_own_code else table
                is_native &= layout.kind == "pandas"
                if other is not table and (
                    plan := self._plan_for_some_rows(layout, other, is_native)
                ):
                    self._rewritten.add(layout)
                    return plan, True
        # Either these rows are at fault, or the library does not take such a container at all.
        return fallback, self._has_one_form(layout)

    def _plan_for_some_rows(self, layout: Layout, table: Any, is_native: bool) -> Any:
        """Returns None if the library refuses all the rows that it is shown."""
        for rows in (slice(MOST_CHECKED_ROWS), slice(1), slice(-1, None)):
            try:
                with _asking():
                    probe = containers.rows_of(table, rows)
                return self.plan(probe, tells_none_apart=is_native)
            except LibraryRefuses:
                continue
            except NeedsPython as need:
                return self.plan_with_python(layout, need)
        return None

    def _ask_or_refuse(self, data: Any, wanted: list[int]) -> list[Any]:
        try:
            with _asking(is_quiet=False):
                return self.ask_library(data, wanted)
        except LibraryRefuses as refusal:
            if isinstance(error := refusal.__cause__, InputError):
                raise error from None
            cause = f"{type(error).__name__}: {error!s:.500}"
            raise InputError(f"a step of the model failed on these rows ({cause})") from error

    def _may_crash_on(self, layout: Layout) -> bool:
        """CatBoost and LightGBM end the process on some columns of polars or Arrow."""
        *transformers, last = self.steps.steps
        if "catboost" in packages_of(last):
            return layout.kind == "polars"
        is_lightgbm = "lightgbm" in packages_of(last) and not transformers
        return is_lightgbm and layout.kind in ("polars", "arrow")

    def _has_one_form(self, layout: Layout) -> bool:
        """Whether observing other rows of this layout could not lead to another program."""
        if self.is_traced:  # the user's code may do something else for each container and dtype
            return False
        return not self.description.switches or layout.kind in ("rows", "values")

    def plan_with_python(self, layout: Layout, need: NeedsPython) -> Any:
        answer = self.context.with_python(self, need)
        self.notes.append((layout, need))
        return ByPython(lambda data, wanted: answer(data, self.outputs.methods_at(wanted)))

    def ask_library(self, data: Any, wanted: list[int], rows: Any = None) -> list[Any]:
        table, methods = self.for_library(data, layout_of(data)), self.outputs.methods_at(wanted)
        table = table if rows is None else containers.rows_of(table, rows)
        if self.has_own_code and hasattr(table, "copy"):  # the program changes no data either
            table = table.copy()
        answers = run_steps(self.steps.steps, methods, table, self.steps.missing)
        return answers if self.steps.feeds_python else list(map(as_array, answers))

    def after_refusal(self, error: InputError, data: Any, wanted: list[int]) -> list[Any]:
        """The library has the last word on data that a program refuses."""
        if records := with_absent_keys(data, self.description):
            return self.run(records, wanted)
        if self._forgets_names and containers.holds_records(data, layout_of(data)):
            return self.run(containers.as_rows(data), wanted)
        if self._may_crash_on(layout_of(data)):
            raise error
        names = self.description.feature_names
        for column in self.description.columns if names else ():
            # XGBoost refuses an unseen category too, but 3.2 takes it for the next one it knows.
            if column.takes_codes and column.refuses_unseen and error.column == names[column.place]:
                raise error
        plan = self.dispatcher.plan_for(data) if self._tied_rows else None
        is_stale = isinstance(plan, Guarded) and plan.first_changed()
        tied = None if is_stale else self._tied_rows.get(plan)
        if tied and tied.can_ask_apart:
            try:
                with _asking():
                    return tied.answer(data, wanted, partial(self.ask_library, data, wanted))
            except LibraryRefuses as refusal:  # or another check has, which then says more
                error = refusal.__cause__ if isinstance(refusal.__cause__, InputError) else error
        try:
            with _asking(is_quiet=not self.has_own_code):  # which may warn of such data
                return self.ask_library(data, wanted)
        except LibraryRefuses as refusal:
            raise error from refusal.__cause__

    @property
    def why_not_stored(self) -> str:
        """Says why no file can hold the program, if none can."""
        try:
            description = self._stored_program.description
        except NeedsPython as need:
            return str(need)
        if cached := [x.place for x in description.columns if x.function]:
            label = (
                repr(description.feature_names[cached[0]])
                if description.feature_names
                else cached[0]
            )
            return (
                f"your own code computes with the values of column {label} in a way that ONNX "
                "cannot, and so ortcy calls it in Python for each new one; pickle the Predictor, "
                "or compute that column before the pipeline, or if it holds categories, pass a "
                "sample of 50 rows or more in which they all occur several times"
            )
        needs_dtypes = description.feature_names or self.steps.guess or self._probe is None
        if self.has_own_code and needs_dtypes and self.steps.sample is None:
            return (
                "without a sample, it is not known which columns and dtypes your own code was "
                "written for; pass sample=, some rows of the training data"
            )
        return next(filter(None, (objection() for objection in self._objections)), "")

    def as_stored(self) -> StoredModel | None:
        """Returns the program alone, or None if only the object can give its answers."""
        if self.is_traced or self._calls_functions or self.why_not_stored:
            return None
        program = self.program
        # The first session holds its forests itself, and so can be pickled.
        is_first = next(iter(self._sessions)) == fingerprint(program)
        first = next(iter(self._sessions.values())).session
        session = first if is_first else _sibling(first, ProgramSource(program))
        return StoredModel(session, Original(program=program))

    def to_explain(self, data: Any) -> tuple[Original, Setting]:
        """Returns the program that answers such data, and the setting of its switches."""
        return self.original_of(
            self.default if data is None else self.dispatcher.plan_for(data), data
        )

    def check_explained(self, data: Any) -> None:
        """Raises InputError for a row that `run` answers otherwise than the explained program."""
        if not (self._may_differ or self.notes):
            return
        plan, layout = self.dispatcher.plan_for(data), layout_of(data)
        positions = self.outputs.positions
        wanted = [positions[x] for x in _RAWEST_FIRST if x in positions][:1]
        if isinstance(plan.plan if isinstance(plan, Guarded) else plan, Served):
            with suppress(InputError):
                plan.answer(data, layout, wanted)
                return
        original, setting = key = self.original_of(plan, data)
        if key not in self._bare_programs:
            description = original.description or self.description
            session = _sibling(self.session, original.to_load(description.switches, setting))
            self._bare_programs[key] = Served(session, description)
        (ours,) = self._bare_programs[key].answer(data, layout, wanted)
        (theirs,) = self.run(data, wanted)
        theirs = np.reshape(np.hstack(theirs) if isinstance(theirs, list) else theirs, ours.shape)
        differs = ours != theirs
        if ours.dtype.kind == "f":
            differs = ~np.isclose(ours, theirs, rtol=1e-4, atol=1e-5, equal_nan=True)
        if differs.any():
            raise InputError(_NOT_EXPLAINED, row=int(np.argwhere(differs)[0, 0]))

    def original_of(self, plan: Any, data: Any) -> tuple[Original, Setting]:
        """Returns the program behind a plan, and the setting of its switches for such data."""
        if self.steps.guess and plan not in self._originals and not isinstance(plan, Guarded):
            raise ModelError("the model does not record its columns; pass some rows as `sample`")
        if isinstance(plan, Guarded) and (name := plan.first_changed()):
            raise ModelError(f"cannot explain this model: `{name}` has changed; load it again")
        if original := self._originals.get(getattr(plan, "served", plan)):
            return original, Precisions(original.description or self.description).setting_for(data)
        original = self._originals.setdefault(None, Original(program=self.program))
        return original, Precisions(self.description).setting_for(data)
