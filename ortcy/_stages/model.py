"""A library's object, as a Predictor serves it."""

import inspect
import os
from collections.abc import Iterator
from copy import copy, deepcopy
from dataclasses import replace
from functools import partial
from typing import Any

from ortcy._importers.boosters import packages_of
from ortcy._importers.errors import NeedsPython, NotFitted
from ortcy._importers.steps import Steps
from ortcy._inputs.layout import Layout, layout_of
from ortcy._ir.description import Description
from ortcy._ir.explained import unexplained
from ortcy._ir.program import Program
from ortcy._predict.original import Original, Setting
from ortcy._predict.stored import Outputs, StoredModel
from ortcy._stages.chain import (
    Chain,
    PythonStage,
    flattened,
    nested_steps,
    refusal,
    serve,
    stock_class,
)
from ortcy._stages.compiled import CompiledSteps
from ortcy._stages.containers import has_rows, without_rows
from ortcy._stages.last_stage import LastStage
from ortcy._stages.library import METHODS, as_array, ask, methods_of
from ortcy.errors import ModelError
from ortcy.report import StepReport
from ortcy.session import OrtSession


def _steps_of(model: Any, sample: Any, missing: float | None, as_object: bool = True) -> Steps:
    gives_features = not {"predict", "predict_proba"} & set(methods_of(model))
    if missing is not None and hasattr(model, "missing"):
        model = copy(model)
        model.missing = missing
    return Steps(
        flattened(model), gives_features, sample=sample, missing=missing, as_object=as_object
    )


def _served(steps: Steps, options: dict[str, Any], allow_python: bool) -> Chain:
    try:
        return serve(steps, options, allow_python)
    except NotFitted as error:
        raise ModelError(f"cannot serve this model: {error}") from None


def program_for_storage(
    model: Any, sample: Any, missing: float | None, as_object: bool = False
) -> Program:
    """Returns a program that needs no library, and that has been compared with the library."""
    (compiled,) = _served(_steps_of(model, sample, missing, as_object), {}, False).stages
    if reason := compiled.why_not_stored:
        raise ModelError(f"cannot store this model: {reason}")
    try:
        program: Program = compiled.program_for_storage()
    except NeedsPython as need:
        raise refusal(need) from None
    return program


def _location(step: Any) -> str:
    """Returns the file and the line of the user's own code in a step, if it has any."""
    settings = vars(step).values() if hasattr(step, "__dict__") else ()
    functions = (x.func if isinstance(x, partial) else x for x in settings)
    candidates: list[Any] = [type(step), *filter(inspect.isfunction, functions)]
    for code in candidates:
        try:
            path, line = inspect.getsourcefile(code), inspect.getsourcelines(code)[1]
        except (OSError, TypeError):  # it was typed at a prompt, or is not written in Python
            source = getattr(code, "__code__", None)
            path, line = (source.co_filename, source.co_firstlineno) if source else (None, 0)
        if path and f"{os.sep}site-packages{os.sep}" not in path:
            return f"{path}:{line}"
    return ""


def _note(layout: Layout, need: NeedsPython) -> str:
    dtypes = ", ".join(map(str, dict.fromkeys(layout.dtypes)))
    return f"in Python for {layout.kind} data{f' of {dtypes}' * bool(dtypes)}: {need}"


def _reports(stage: Any) -> Iterator[StepReport]:
    if isinstance(stage, Chain):
        yield from (report for inner in stage.stages for report in _reports(inner))
    elif isinstance(stage, PythonStage):
        branches = [
            x for _, x in getattr(stage.step, "transformer_list", ()) if hasattr(x, "chain")
        ]
        yield from (report for branch in branches for report in _reports(branch.chain))
        reason = "it joins branches in Python" if branches else str(stage.reason)
        yield StepReport(
            type(stage.step).__name__,
            False,
            reason,
            "" if branches else _location(stage.reason.step),
        )
    elif isinstance(stage, CompiledSteps):
        leaves = [x for x, _ in nested_steps(stage.steps.steps) if type(x).__name__ != "Supplied"]
        listed = set(map(id, leaves))  # a note on any other step, such as a union, goes to the last
        for leaf in leaves:
            notes = [
                _note(layout, need)
                for layout, need in stage.notes
                if need.step is leaf or (leaf is leaves[-1] and id(need.step) not in listed)
            ]
            yield StepReport(type(leaf).__name__, True, "; ".join(dict.fromkeys(notes)))
    else:
        yield from (report for branch in stage.branches for report in _reports(branch.chain))
        yield from _reports(stage.compiled)


class ObjectModel:
    """Serves `model`, which no one else may change.

    Attributes:
        compiled: Its steps, if they are all compiled. Otherwise None.
        run: Takes data and the positions of some outputs, and returns those.
        other_methods: Those that only the object has, such as the `transform` of a KMeans.
        token: Names the model in its pickles.
    """

    def __init__(
        self,
        model: Any,
        sample: Any,
        missing: float | None,
        allow_python: bool,
        options: dict[str, Any],
    ) -> None:
        self.model, self._steps = model, _steps_of(model, sample, missing)
        self.token, self.other_methods = "", {}
        self._stored: StoredModel | None = None
        # A pickle must not give away the sample's rows.
        self.arguments = without_rows(sample), missing, allow_python, options
        self._chain = chain = _served(self._steps, options, allow_python)
        is_whole = len(chain.stages) == 1 and isinstance(chain.stages[0], CompiledSteps)
        self.compiled: CompiledSteps | None = chain.stages[0] if is_whole else None
        methods = methods_of(model)
        if self.compiled:
            self.description, self.outputs = self.compiled.description, self.compiled.outputs
            self.run, self.dispatcher = self.compiled.run, self.compiled.dispatcher
            others = [name for name in methods if name not in self.outputs.positions]
            self.other_methods = {name: partial(self._ask, name) for name in others}
        else:
            self.description = Description(library=min(packages_of(model) - {"builtins"}))
            self.outputs = Outputs(self.description)
            self.outputs.positions = {name: METHODS.index(name) for name in methods}
            self.run = lambda data, wanted: chain.answer(data, [METHODS[i] for i in wanted])
            if sample is not None and has_rows(sample):
                chain.answer(deepcopy(sample), methods[:1])  # a step may work in place

    def _ask(self, method: str, X: Any) -> Any:
        assert self.compiled is not None
        table = self.compiled.for_library(X, layout_of(X))
        return as_array(ask(self.model, method, table))

    def fitted(self, name: str) -> Any:
        """Returns one of scikit-learn's fitted attributes, or None."""
        is_described = self.compiled and not (self.compiled.has_own_code and name == "classes_")
        if is_described:
            return None
        attribute = getattr(self.model, name, None)
        if attribute is None and name == "feature_names_in_":
            names = self._chain.schema.names  # CatBoost's own, or the sample's
            is_whole = len(names) == getattr(self.model, "n_features_in_", None)
            return names if is_whole and all(isinstance(x, str) for x in names) else None
        return attribute

    @property
    def session(self) -> OrtSession:
        for stage in reversed(self._chain.stages):
            if isinstance(compiled := getattr(stage, "compiled", stage), CompiledSteps):
                return compiled.session
        raise AttributeError("this model has no session, for it runs wholly in Python")

    @property
    def has_unknown_columns(self) -> bool:
        """Whether its last compiled steps begin with code that takes any columns it is given."""
        return isinstance(last := self._chain.stages[-1], CompiledSteps) and bool(last.steps.guess)

    def last_stage(self) -> LastStage | None:
        """Returns the compiled steps to explain, or None for all. Raises ModelError for none."""
        chain, steps = self._chain, self._steps
        # Rows often lie equally far from several samples, and only the library knows its choice.
        imputers = [x for x, _ in nested_steps(steps.steps) if stock_class(x) == "KNNImputer"]
        if imputers or self.has_unknown_columns:  # only the steps after such code know theirs
            needs = [NeedsPython(imputer, "it settles ties") for imputer in imputers]
            chain = serve(replace(steps, may_guess=False), self.arguments[-1], True, needs)
        elif self.compiled:
            return None
        if isinstance(last := chain.stages[-1], PythonStage):
            name = type(last.step).__name__
            raise unexplained(f"this {name}", f"it runs in Python, for {last.reason}")
        return LastStage(chain, None if self.has_unknown_columns else self.compiled)

    def to_explain(self, data: Any) -> tuple[Original, Setting]:
        if self.compiled is None:
            name = next(report.step for report in self.reports() if not report.compiled)
            raise ModelError(f"a booster's arguments need a compiled model, and its {name} is not")
        return self.compiled.to_explain(data)

    def as_stored(self) -> StoredModel | None:
        """Returns the model as it is served without its library, or None if it cannot be."""
        if self.compiled and self._stored is None:
            self._stored = self.compiled.as_stored()
        return self._stored

    def to_save(self) -> Original:
        """Returns the model for a file, or raises ModelError if it cannot do without Python."""
        way_out = "pickle the Predictor, and give `ortcy serve` that with --trust-pickle"
        if steps := [f"{x.step} ({x.reason})" for x in self.reports() if not x.compiled]:
            cause = f"these steps run in Python: {', '.join(steps)}"
            raise ModelError(f"cannot save this model as ONNX, for {cause}; {way_out}")
        if self.compiled and (reason := self.compiled.why_not_stored):
            raise ModelError(f"cannot save this model as ONNX: {reason}")
        sample, missing = self._steps.sample, self._steps.missing
        try:
            return Original(
                program=program_for_storage(self.model, sample, missing, as_object=True)
            )
        except ModelError as error:
            raise ModelError(f"{error}. To store it, {way_out}") from error

    def reports(self) -> list[StepReport]:
        *reports, last = _reports(self._chain)
        notes = [last.reason, *(f"its {name} runs in Python" for name in self.other_methods)]
        return [*reports, replace(last, reason="; ".join(filter(None, notes)))]
