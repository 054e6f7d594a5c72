"""CatBoost's models."""

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property
from typing import Any

import numpy as np

from ortcy._importers.answers import (
    Answers,
    best_class,
    class_array,
    classified,
    margins_of,
    second_if_above,
)
from ortcy._importers.arithmetic import scatter
from ortcy._importers.boosters.base import refuse_overrides
from ortcy._importers.boosters.catboost_binary import read_binary
from ortcy._importers.boosters.catboost_bins import binned
from ortcy._importers.boosters.catboost_counters import counter_columns
from ortcy._importers.boosters.catboost_parts import CATEGORY, EQUAL, Element, Parts
from ortcy._importers.boosters.catboost_trees import SymmetricTrees
from ortcy._importers.cuts import exact_at_cuts
from ortcy._importers.data import Data
from ortcy._importers.errors import NotFitted
from ortcy._importers.trees import MOST_TARGETS, count_trees, sum_of_trees
from ortcy._ir.binned import BinnedTrees
from ortcy._ir.forest import Forest, Mode
from ortcy._ir.ops import FLOAT32, FLOAT64, INT64, TEXT
from ortcy._ir.value import Value, concat, expit, softmax
from ortcy.errors import ModelError

_BINARY, _MULTILABEL = ("Logloss", "CrossEntropy", "Focal"), ("MultiLogloss", "MultiCrossEntropy")
_MULTICLASS = ("MultiClass", "MultiClassOneVsAll")
# The losses whose prediction is the margin.
_PLAIN = (
    "Cox Expectile FairLoss GroupQuantile Huber LambdaMart LogCosh LogLinQuantile Lq MAE "
    "MAPE MultiQuantile MultiRMSE MultiRMSEWithMissingValues PairLogit PairLogitPairwise Quantile "
    "QueryCrossEntropy QueryRMSE QuerySoftMax RMSE RMSPE StochasticFilter StochasticRank "
    "SurvivalAft YetiRank YetiRankPairwise"
)
_MOST_DROPPED = 2**18  # features. A damaged index must not cost gigabytes
_SHALLOW = 8  # levels
_CUSTOM = ("PythonUserDefinedPerObject", "PythonUserDefinedMultiTarget")


def _saved(model: Any) -> bytes:
    from tempfile import TemporaryDirectory

    with TemporaryDirectory() as folder:
        model.save_model(path := f"{folder}/model.cbm")
        with open(path, "rb") as file:
            return file.read()


def _hashed(data: Data, index: int) -> Value:
    """CatBoost hashes the integers that an encoder gives it as their text."""
    column = data.select(index)
    is_text = column.is_raw or column.is_computed_text(0)
    return Value("hash", column.values(TEXT) if is_text else column.values(FLOAT64).astype(INT64))


class CatBoostModel:
    """`role` is that of the scikit-learn wrapper. Without one, the loss tells."""

    library = "catboost"

    def __init__(self, parts: Parts, role: str = "", feature_count: int = 0) -> None:
        self._parts, self._role = parts, role
        self._numbers, self._categories = parts.features.numbers, parts.features.categories
        features = [*self._numbers.values(), *self._categories.values()]
        names = {feature.column: feature.name for feature in features}
        most = len(features) + _MOST_DROPPED
        if len(names) < len(features) or not all(0 <= index < most for index in names):
            raise ModelError("it is damaged: its features do not each have a column of their own")
        self.feature_count = max(max(names, default=-1) + 1, feature_count)
        is_named = all(names.values()) and any(name != str(i) for i, name in names.items())
        # `drop_unused_features` forgets the names of those that it drops.
        columns = range(self.feature_count * is_named)
        self.feature_names = [names.get(index, f"unused column {index}") for index in columns]

    @classmethod
    def of_object(cls, model: Any) -> "CatBoostModel":
        import catboost

        refuse_overrides(model, "catboost")
        if not model.is_fitted():
            raise NotFitted("it has not been fitted")
        roles = {catboost.CatBoostClassifier: "classifier", catboost.CatBoostRegressor: "regressor"}
        role = next((role for kind, role in roles.items() if isinstance(model, kind)), "")
        return cls(read_binary(_saved(model)), role, getattr(model, "n_features_in_", None) or 0)

    @cached_property
    def _binned(self) -> BinnedTrees | None:
        """None if the engine for forests is quicker, as it is for shallow trees on numbers."""
        features, trees = self._parts.features, self._parts.trees
        if not isinstance(trees, SymmetricTrees) or not len(trees.depths):
            return None
        is_worth = features.counters or trees.depths.max() > _SHALLOW
        return binned(features, trees) if is_worth else None

    @cached_property
    def _forest(self) -> Forest:
        assert isinstance(self._parts.trees, SymmetricTrees)
        return self._parts.trees.forest()

    @property
    def _tree_count(self) -> int:
        trees = self._parts.trees
        return len(trees.depths) if isinstance(trees, SymmetricTrees) else count_trees(trees)

    def _sums_of_forest(self, *arguments: Value, data: Data | None = None) -> Value:
        x, trees = self._columns(arguments), self._parts.trees
        if isinstance(trees, SymmetricTrees):
            if len(trees.depths):
                return Value("forest", x, forest=self._forest)
            trees = []
        return sum_of_trees(x, trees, Mode.GT, len(self._parts.bias), data=data)

    def _arguments(self, data: Data) -> list[Value]:
        """Returns the numbers, if there are any, and then the hash of each category."""
        indices = [feature.column for feature in self._numbers.values()]
        borders = [feature.values for feature in self._numbers.values()]
        exact = exact_at_cuts(data.select(indices), lambda: borders, FLOAT32, "left")
        for index, cuts in enumerate(borders):
            exact.note_typical(index, cuts)
        numbers = [exact.values(FLOAT32)] if indices else []
        for feature in self._categories.values():
            data.note(feature.column, spells_integers=True, refuses_missing=True)
        return numbers + [_hashed(data, feature.column) for feature in self._categories.values()]

    def answer(self, data: Data) -> Answers:
        arguments = self._arguments(data)
        if trees := self._binned:
            sums = Value("symmetric", *arguments, trees=trees, spell_out=self._sums_of_forest)
        else:
            sums = self._sums_of_forest(*arguments, data=data)
        scale, bias, outputs = self._parts.scale, self._parts.bias, sums.width
        margin = sums if scale == 1 else sums * scale
        answers = self._answers(margin + bias if bias.any() else margin)
        assert answers.margin is not None
        margins = margins_of(sums, scale, bias)
        if answers.margin.width > outputs:
            trained = dict(zip(self._class_parameters()["class_to_label"], margins, strict=True))
            margins = [trained.get(i, (0, 0.0, -np.inf)) for i in range(answers.margin.width)]
        if not self._role:
            answers = replace(answers, bare_prediction=answers.margin)
        return answers.explained_by(
            data, sums, margins, tree_count=self._tree_count, **self._players()
        ).boosted_by("catboost", round_size=1)

    def _players(self) -> dict[str, Any]:
        """All counters on the same categorical columns are one player, which those share."""
        owners: list[tuple[int, ...]] = [(feature.column,) for feature in self._numbers.values()]
        for feature in self._categories.values():
            owners += [(feature.column,)] * len(feature.values)
        for counter in self._parts.features.counters:
            shared = {
                self._categories[i].column for kind, i, _ in counter.elements if kind == CATEGORY
            }
            owners.append(tuple(sorted(shared)))
        numbers = {owner: number for number, owner in enumerate(dict.fromkeys(owners))}
        return {"players": [numbers[o] for o in owners], "sharers": list(map(list, numbers))}

    def _columns(self, arguments: Sequence[Value]) -> Value:
        """Returns what the trees read: the numbers, the one-hot tests, and then the counters."""
        parts = list(arguments[: bool(self._numbers)])
        positions = {index: position for position, index in enumerate(self._numbers)}
        hashes = dict(zip(self._categories, arguments[len(parts) :], strict=True))

        @cache
        def part_of(element: Element) -> Value:
            kind, index, value = element
            if kind == CATEGORY:
                return hashes[index]
            if kind == EQUAL:
                return hashes[index] == value
            number = parts[0][:, positions[index]]
            return ~(number <= value) if self._numbers[index].missing_is_above else number > value

        tests = [
            part_of((EQUAL, index, value)).astype(FLOAT32)
            for index, feature in self._categories.items()
            for value in feature.values.tolist()
        ]
        counters = counter_columns(self._parts.features.counters, part_of)
        return concat(parts + tests + counters or [x.astype(FLOAT32) for x in hashes.values()])

    def _setting(self, name: str, default: Any) -> Any:
        setting = self._parts.info.get(name) or default
        return json.loads(setting) if isinstance(setting, str | bytes) else setting

    def _loss(self) -> str:
        """A sum of models has no loss, unless its parts agree on one."""
        if loss := self._setting("params", {}).get("loss_function", {}).get("type"):
            return str(loss)
        if not self._class_parameters():
            return "RMSE"
        return "MultiClass" if len(self._parts.bias) > 1 else "Logloss"

    def _class_parameters(self) -> Any:
        """Releases before 0.22 have them under another name."""
        return self._setting("class_params", self._parts.info.get("multiclass_params", {}))

    def _classes(self, count: int) -> Any:
        known = self._class_parameters()
        if (declared := known.get("classes_count", 0)) > MOST_TARGETS:
            raise ModelError(f"it has {declared:,} classes, and may have {MOST_TARGETS:,}")
        names = known.get("class_names") or range(max(count, declared))
        kind: dict[str, Any] = {
            "Float": float,
            "Integer": int,
            "Boolean": lambda x: x in (True, "True", "true"),
        }
        return class_array(list(map(kind.get(known.get("class_label_type"), lambda x: x), names)))

    def _answers(self, margin: Value) -> Answers:
        loss = self._loss()
        is_classifier = loss in (*_BINARY, *_MULTILABEL, *_MULTICLASS) or self._role == "classifier"
        if is_classifier and self._role != "regressor":
            return self._classified(margin, loss)
        if loss in ("Poisson", "Tweedie"):
            return Answers(prediction=np.exp(margin), margin=margin)
        if loss == "RMSEWithUncertainty":
            prediction = concat([margin[:, 0], np.exp(margin[:, 1] * 2)])
            return Answers(prediction=prediction, margin=margin)
        if loss not in (*_PLAIN.split(), *_CUSTOM) and not is_classifier:
            raise ModelError(f"its loss {loss!r:.80} is unknown to this ortcy")
        return Answers(prediction=margin, margin=margin)

    def _classified(self, margin: Value, loss: str) -> Answers:
        chance = float(self._setting("binclass_probability_threshold", 0.5))
        cut = -np.log(np.divide(1, chance) - 1)
        if loss in _MULTILABEL:
            return Answers(
                prediction=(margin > cut).astype(INT64),
                probabilities=expit(margin),
                margin=margin,
                classes=np.arange(max(margin.width, 2)),
            )
        classes = self._classes(max(margin.width, 2))
        if margin.width > 1:
            if len(classes) > margin.width:  # some were declared, and had no rows in training
                trained = self._class_parameters()["class_to_label"]
                margin = scatter(margin, trained, len(classes), -np.inf)
            chances = expit(margin) if loss == "MultiClassOneVsAll" else softmax(margin)
            answers = classified(classes, chances, margin)
            return replace(answers, prediction=best_class(classes, margin), keeps_column=True)
        answers = classified(classes, expit(margin), margin)
        return replace(answers, prediction=second_if_above(classes, margin, cut))
