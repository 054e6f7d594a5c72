"""Divides a model into stages: runs of compiled steps, and single steps in Python between them."""

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Protocol

from ortcy._importers.boosters import packages_of
from ortcy._importers.boosters.base import refuse_overrides
from ortcy._importers.errors import NeedsPython, NeedsSample
from ortcy._importers.steps import Steps
from ortcy._inputs.layout import layout_of
from ortcy._stages import containers
from ortcy._stages.compiled import CompiledSteps, Context
from ortcy._stages.containers import Schema
from ortcy._stages.library import as_array, ask
from ortcy.errors import InputError, ModelError

_LIBRARIES = {"sklearn", "xgboost", "lightgbm", "catboost"}
_OTHER_PIPELINES = ("imblearn.pipeline.Pipeline", "feature_engine.pipeline.pipeline.Pipeline")
_TRANSFORM = ("transform",)


class Stage(Protocol):
    def answer(self, data: Any, methods: Sequence[str]) -> list[Any]:
        """Returns what the last step's methods give."""


def stock_class(step: Any) -> str:
    """Returns the name of scikit-learn's class that the step behaves as, or nothing."""
    kinds = (kind for kind in type(step).__mro__ if kind.__module__.startswith("sklearn."))
    if (kind := next(kinds, None)) is None:
        return ""
    try:
        refuse_overrides(step, "sklearn")
    except ModelError:
        return ""
    return kind.__name__


def flattened(step: Any) -> list[Any]:
    """Lists the steps that data passes through in turn, without the pipelines around them."""
    if step is None or isinstance(step, str):
        return []
    if f"{type(step).__module__}.{type(step).__name__}" in _OTHER_PIPELINES:
        # Samplers act only in training.
        kept = [inner for _, inner in step.steps if not hasattr(inner, "fit_resample")]
        return [leaf for inner in kept for leaf in flattened(inner)] or [step]
    name = stock_class(step)
    if name == "Pipeline":
        return [leaf for _, inner in step.steps for leaf in flattened(inner)] or [step]
    if name.endswith("SearchCV") and hasattr(step, "best_estimator_"):
        return flattened(step.best_estimator_)
    return flattened(step.estimator) if name == "FrozenEstimator" else [step]


class PythonStage:
    """One step that its own code runs, on the caller's whole batch.

    Args:
        step: The step.
        reason: Why it is not compiled.
        schema: For the first stage, how to make a frame of records.
        missing: XGBoost's argument of that name.
    """

    def __init__(
        self, step: Any, reason: NeedsPython, schema: Schema | None, missing: float | None
    ) -> None:
        self.step, self.reason, self.schema, self._missing = step, reason, schema, missing
        package = type(step).__module__.partition(".")[0]
        self._goes_by_name = package in _LIBRARIES and stock_class(step) != "FunctionTransformer"
        # A step without names, such as a DictVectorizer, may want the records themselves.
        self._takes_records: bool | None = None if schema and not schema.names else False

    def _ask(self, table: Any, methods: Sequence[str]) -> list[Any]:
        return [ask(self.step, method, table, self._missing) for method in methods]

    def _answer_records(self, data: Any, methods: Sequence[str], schema: Schema) -> list[Any]:
        if isinstance(self.reason.__cause__, NeedsSample):
            raise InputError(f"the model cannot read records: {self.reason}")
        is_columns = isinstance(data, Mapping) and any(map(containers.is_column, data.values()))
        records = [data] if isinstance(data, Mapping) else data
        if self._takes_records is None and not is_columns:
            try:
                answers = self._ask(records, methods)
                if containers.row_count(answers[0]) == len(records):
                    self._takes_records = True
                    return answers
            except Exception:  # it wants a frame, and says what is wrong if it does not
                pass
        if self._takes_records:
            return self._ask(records, methods)
        answers = schema.call(partial(self._ask, methods=methods), data)
        self._takes_records = False if not is_columns else self._takes_records
        return answers

    def answer(self, data: Any, methods: Sequence[str]) -> list[Any]:
        if self.schema is None:
            return self._ask(data, methods)
        if containers.holds_records(data, layout_of(data)):
            return self._answer_records(data, methods, self.schema)
        return self._ask(self.schema.arranged(data) if self._goes_by_name else data, methods)


@dataclass(frozen=True)
class Chain:
    """Stages, each of which transforms the data for the next."""

    stages: Sequence[Any]
    gives_arrays: bool = True  # and not the last step's own container

    @cached_property
    def schema(self) -> Schema:
        """What is known of the columns that the first stage reads."""
        return getattr(self.stages[0], "schema", None) or Schema()

    def answer(self, data: Any, methods: Sequence[str]) -> list[Any]:
        if layout_of(data).kind == "stream":  # a step in Python may work across rows
            data = containers.collected(data)
        if not self.gives_arrays:  # a branch must read the same table as the others
            return self._answer(data, methods)
        return self.schema.call_or_convert(partial(self._answer, methods=methods), data)

    def _answer(self, data: Any, methods: Sequence[str]) -> list[Any]:
        for stage in self.stages[:-1]:
            (data,) = stage.answer(data, _TRANSFORM)
        answers: list[Any] = self.stages[-1].answer(data, methods)
        return list(map(as_array, answers)) if self.gives_arrays else answers

    def transform(self, data: Any) -> Any:
        return self.answer(data, _TRANSFORM)[0]


class _BranchOfUnion:
    """Lets a FeatureUnion call the stages of one of its branches."""

    def __init__(self, chain: Chain, original: Any) -> None:
        self.chain, self.transform, self._original = chain, chain.transform, original

    def __getattr__(self, name: str) -> Any:
        return getattr(self._original, name)


def nested_steps(steps: Sequence[Any], holders: Sequence[Any] = ()) -> Iterator[tuple[Any, Any]]:
    """Yields each step that has no branches, with the ColumnTransformers and unions around it."""
    listed = {"ColumnTransformer": "transformers_", "FeatureUnion": "transformer_list"}
    for step in steps:
        if name := listed.get(stock_class(step)):
            for _, branch, *_ in getattr(step, name):
                yield from nested_steps(flattened(branch), [*holders, step])
        else:
            yield step, holders


class Divider:
    """Tries to compile some steps, and sets aside one step after another until the rest compiles.

    Args:
        context: What all stages of the model share.
        in_python: By its id, each step that is known to need Python, or to hold one that does.
    """

    def __init__(
        self, context: Context, in_python: Mapping[int, NeedsPython] | None = None
    ) -> None:
        self._context, self._in_python = context, dict(in_python or {})
        self._originals: dict[int, tuple[Any, Any]] = {}  # of the copies that are made here

    def set_aside(self, need: NeedsPython, steps: Sequence[Any]) -> None:
        culprit = self._originals.get(id(need.step), (need.step,))[0]
        holders = [self._originals.get(id(x), (x,))[0] for x in need.holders]
        # A later step that cuts the culprit's results passes the need on too, and is no holder.
        holders = next((around for x, around in nested_steps(steps) if x is culprit), holders)
        is_known = id(culprit) in self._in_python and self._in_python[id(culprit)].step is culprit
        if is_known or not {id(x) for x in (culprit, *holders)} & set(map(id, steps)):
            # Nothing would change, so the trouble lies in how the steps fit together.
            whole = (x for x in steps if getattr(self._in_python.get(id(x)), "step", None) is not x)
            culprit, holders = next(whole), []
        need.step = culprit
        self._in_python[id(culprit)] = need
        for holder in holders:
            self._in_python.setdefault(id(holder), need)

    def divide(self, whole: Steps, is_first: bool = True) -> Chain:
        while True:
            try:
                return Chain(self._stages(whole, is_first), not whole.feeds_python)
            except NeedsPython as need:
                self.set_aside(need, whole.steps)

    def _stages(self, whole: Steps, is_first: bool) -> list[Any]:
        runs: list[list[Any]] = []
        for step in whole.steps:
            starts_a_run = id(step) in self._in_python or not runs or self._is_python(runs[-1][0])
            runs += [[]] * starts_a_run
            runs[-1] = [*runs[-1], step]
        stages: list[Any] = []
        for number, run in reversed(list(enumerate(runs))):
            is_last = number == len(runs) - 1
            part = replace(
                whole,
                steps=run,
                gives_features=whole.gives_features or not is_last,
                feeds_python=whole.feeds_python or not is_last,
                sample=None if number else whole.sample,
            )
            stages.insert(0, self._stage(part, is_first and not number, stages))
        return stages

    def _branches_in_python(self, step: Any) -> dict[str, tuple[list[Any], list[Any], int]]:
        """For each: its steps up to the last in Python, the rest, and the width in between."""
        branches = {}
        for name, inner, _ in step.transformers_:
            steps = flattened(inner)
            if ends := [i + 1 for i, x in enumerate(steps) if id(x) in self._in_python]:
                rest, outputs = steps[ends[-1] :], step.output_indices_[name]
                width = (
                    getattr(rest[0], "n_features_in_", 1) if rest else outputs.stop - outputs.start
                )
                branches[name] = steps[: ends[-1]], rest, width
        return branches

    def _is_python(self, step: Any) -> bool:
        """False for a ColumnTransformer that is compiled around its branches in Python."""
        need = self._in_python.get(id(step))
        if need is None or need.step is step or stock_class(step) != "ColumnTransformer":
            return need is not None
        from ortcy._stages.branches import MOST_COLUMNS

        in_python = self._branches_in_python(step)
        indices = step._transformer_to_input_indices
        for name, _, columns in step.transformers_:
            # Such a branch gets a view, and could change what the others read.
            others = {i for other, read in indices.items() if other != name for i in read}
            is_view = isinstance(columns, slice | int)
            if name in in_python and is_view and not others.isdisjoint(indices[name]):
                return True
        widths = [width for _, _, width in in_python.values()]
        return not widths or not all(0 < width <= MOST_COLUMNS for width in widths)

    def _schema(self, part: Steps, later: Sequence[Any]) -> Schema:
        """Returns what is known of a step's columns. Later steps tell which of them hold text."""
        step = part.steps[0]
        dtypes: dict[Any, Any] = {}
        for stage in reversed(later):
            known = getattr(stage, "schema", None) or Schema()
            dtypes |= {
                name: x for name, x in known.dtypes.items() if getattr(x, "name", "") == "object"
            }
        names = getattr(step, "feature_names_in_", ()) if "sklearn" in packages_of(step) else ()
        if "catboost" in packages_of(step):  # it numbers the columns of an array
            names = getattr(step, "feature_names_", None) or []
            names = [] if names == list(map(str, range(len(names)))) else names
        return Schema(list(names), dtypes).with_sample(part.sample)

    def _inner_chain(self, steps: Sequence[Any], part: Steps) -> Chain:
        inner = Steps(steps, gives_features=True, feeds_python=True, memory=part.memory)
        return self.divide(inner, is_first=False)

    def _stage(self, part: Steps, is_first: bool, later: Sequence[Any]) -> Any:
        step = part.steps[0]
        if id(step) not in self._in_python:
            return CompiledSteps(part, self._context, is_first)
        need = self._in_python[id(step)]
        if not self._is_python(step):
            return self._with_branches(part)
        schema = self._schema(part, later) if is_first else None
        if need.step is not step and stock_class(step) == "FeatureUnion":
            union = copy(step)
            union.transformer_list = [
                (
                    name,
                    _BranchOfUnion(self._inner_chain(flattened(x), part), x) if flattened(x) else x,
                )
                for name, x in step.transformer_list
            ]
            step = union
        return PythonStage(step, need, schema, part.missing)

    def _with_branches(self, part: Steps) -> Any:
        from ortcy._stages.branches import Branch, Supplied, WithBranches, with_supplied

        step, *tail = part.steps
        columns = {name: selected for name, _, selected in step.transformers_}
        branches, rests = [], {}
        for name, (head, rest, width) in self._branches_in_python(step).items():
            rests[name] = Supplied(), rest
            indices = step._transformer_to_input_indices[name]
            chain = self._inner_chain(head, part)
            branches.append(Branch(columns[name], indices, chain, rests[name][0], width))
        copied = with_supplied(step, rests)
        self._originals[id(copied)] = step, copied
        supplied = [(branch.supplied, branch.width) for branch in branches]
        compiled = CompiledSteps(
            replace(part, steps=[copied, *tail], supplied=supplied), self._context, False
        )
        names = list(getattr(step, "feature_names_in_", ()))
        return WithBranches(compiled, branches, replace(compiled.schema, names=names))


def _with_python(allow_python: bool, compiled: CompiledSteps, need: NeedsPython) -> Any:
    if not allow_python:
        raise refusal(need) from need
    divider = Divider(compiled.context)
    divider.set_aside(need, compiled.steps.steps)
    sampleless = replace(compiled.steps, sample=None)
    chain = divider.divide(sampleless, is_first=False)
    return lambda data, methods: chain.answer(compiled.for_library(data, layout_of(data)), methods)


def refusal(need: NeedsPython) -> ModelError:
    """Says why a model cannot do without Python, and what would help."""
    way_out = "ortcy.Predictor(model) serves it all the same, and runs that step in Python"
    return ModelError(f"cannot compile this model: {need}. {way_out}")


def serve(
    steps: Steps, options: dict[str, Any], allow_python: bool, needs: Sequence[NeedsPython] = ()
) -> Chain:
    """Returns the stages for a whole model. `needs` names steps that must not be compiled."""
    context = Context(options, partial(_with_python, allow_python))
    if allow_python:
        divider = Divider(context)
        for need in needs:
            divider.set_aside(need, steps.steps)
        return divider.divide(steps)
    try:
        return Chain([CompiledSteps(steps, context)])
    except NeedsPython as need:
        raise refusal(need) from need.__cause__
