"""CatBoost's JSON document. Its objects and .cbm files are read by having CatBoost write that."""

import json
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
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
from ortcy._importers.boosters.catboost_counters import (
    COUNTER,
    Element,
    counter_columns,
    elements_of,
)
from ortcy._importers.boosters.catboost_trees import Splits, nested_tree, symmetric_tree
from ortcy._importers.boosters.documents import Fields
from ortcy._importers.cuts import exact_at_cuts
from ortcy._importers.data import Data
from ortcy._importers.errors import NotFitted
from ortcy._importers.trees import MOST_TARGETS, Tree, sum_of_trees
from ortcy._ir.forest import Mode
from ortcy._ir.ops import FLOAT32, FLOAT64, INT64, TEXT
from ortcy._ir.value import Value, concat, expit, softmax
from ortcy.errors import ModelError

_MODEL = "ctr_data features_info model_info oblivious_trees scale_and_bias trees"
_FEATURES = "cat_features_hash categorical_features ctrs float_features"
_COLUMN = "feature_id feature_index feature_name flat_feature_index"
_MISSING_IS_ABOVE = {"AsIs": False, "AsFalse": False, "AsTrue": True}
_BINARY, _MULTILABEL = ("Logloss", "CrossEntropy"), ("MultiLogloss", "MultiCrossEntropy")
_MULTICLASS = ("MultiClass", "MultiClassOneVsAll")
# The losses whose prediction is the margin.
_PLAIN = (
    "Cox Expectile FairLoss Focal GroupQuantile Huber LambdaMart LogCosh LogLinQuantile Lq MAE "
    "MAPE MultiQuantile MultiRMSE MultiRMSEWithMissingValues PairLogit PairLogitPairwise Quantile "
    "QueryCrossEntropy QueryRMSE QuerySoftMax RMSE RMSPE StochasticFilter StochasticRank "
    "SurvivalAft YetiRank YetiRankPairwise"
)
_CUSTOM = ("PythonUserDefinedPerObject", "PythonUserDefinedMultiTarget")


def _document_of(model: Any) -> Any:
    if any(np.isinf(borders).any() for borders in model.get_borders().values()):
        raise ModelError(
            "it has an infinite border, which CatBoost cannot export; "
            "replace the infinite values of the training data, and train again"
        )
    with TemporaryDirectory() as folder:
        model.save_model(path := str(Path(folder, "model.json")), format="json")
        return json.loads(Path(path).read_bytes())


def _hashed(data: Data, index: int) -> Value:
    """CatBoost hashes the integers that an encoder gives it as their text."""
    column = data.select(index)
    is_text = column.is_raw or column.is_computed_text(0)
    return Value("hash", column.values(TEXT) if is_text else column.values(FLOAT64).astype(INT64))


class CatBoostModel:
    """`role` is that of the scikit-learn wrapper. Without one, the loss tells."""

    def __init__(self, document: Any, role: str = "") -> None:
        self._root = root = Fields(document, "the model", _MODEL)
        self._info, self._role = root.get("model_info", {}), role
        self.library = "catboost"
        self._features = features = root.child("features_info", _FEATURES)
        self._floats = self._listed(
            "float_features", f"{_COLUMN} borders has_nans nan_value_treatment"
        )
        self._categories = self._listed("categorical_features", f"{_COLUMN} values")
        columns = {c.get("flat_feature_index"): c for c in (*self._floats, *self._categories)}
        self.feature_count = len(columns)
        names = [str(columns[index].get("feature_id", "")) for index in range(len(columns))]
        is_named = all(names) and names != list(map(str, range(len(names))))
        self.feature_names = names if is_named else []
        self._counters = list(features.children("ctrs", COUNTER)) if "ctrs" in features else []

    def _listed(self, name: str, known: str) -> list[Fields]:
        return list(self._features.children(name, known)) if name in self._features else []

    @classmethod
    def of_object(cls, model: Any) -> "CatBoostModel":
        import catboost

        refuse_overrides(model, "catboost")
        if not model.is_fitted():
            raise NotFitted("it has not been fitted")
        if model.get_text_feature_indices() or model.get_embedding_feature_indices():
            raise ModelError("it has text or embedding features, which CatBoost cannot export")
        roles = {catboost.CatBoostClassifier: "classifier", catboost.CatBoostRegressor: "regressor"}
        role = next((role for kind, role in roles.items() if isinstance(model, kind)), "")
        return cls(_document_of(model), role)

    @classmethod
    def of_binary(cls, content: bytes) -> "CatBoostModel":
        try:
            import catboost
        except ImportError:
            raise ModelError(
                "only CatBoost reads .cbm files; install catboost, or save the model as JSON"
            ) from None
        try:
            return cls.of_object(catboost.CatBoost().load_model(blob=content))
        except catboost.CatBoostError as error:
            raise ModelError(f"CatBoost cannot read it: {error!s:.200}") from None

    def answer(self, data: Data) -> Answers:
        x, splits = self._columns(data)
        scale, bias = self._root.get("scale_and_bias", [1, 0])
        trees = data.remember("trees", lambda: self._trees(splits, np.size(bias)))
        outputs = trees[0].values.shape[1] if trees else np.size(bias)
        bias = np.broadcast_to(np.array(bias if np.size(bias) else 0, float), outputs)
        sums = sum_of_trees(x, trees, Mode.GT, outputs, data=data)
        margin = sums if scale == 1 else sums * float(scale)
        answers = self._answers(margin + bias if bias.any() else margin)
        assert answers.margin is not None
        margins = margins_of(sums, scale, bias)
        if answers.margin.width > outputs:
            trained = dict(zip(self._class_parameters()["class_to_label"], margins, strict=True))
            margins = [trained.get(i, (0, 0.0, -np.inf)) for i in range(answers.margin.width)]
        if not self._role:
            answers = replace(answers, bare_prediction=answers.margin)
        return answers.explained_by(data, sums, margins, tree_count=len(trees), **self._players())

    def _players(self) -> dict[str, Any]:
        """All counters on the same categorical columns are one player, which those share."""
        indices = [feature.get("flat_feature_index") for feature in self._categories]
        owners = [(feature.get("flat_feature_index"),) for feature in self._floats]
        for index, feature in zip(indices, self._categories, strict=True):
            owners += [(index,)] * len(feature.get("values", None) or ())
        for elements in map(elements_of, self._counters):
            shared = {indices[i] for kind, i, _ in elements if kind == "cat_feature_value"}
            owners.append(tuple(sorted(shared)))
        numbers = {owner: number for number, owner in enumerate(dict.fromkeys(owners))}
        return {"players": [numbers[o] for o in owners], "sharers": list(map(list, numbers))}

    def _trees(self, splits: Splits, outputs: int) -> list[Tree]:
        if "trees" in self._root:
            numbered = enumerate(self._root.get("trees"))
            return [nested_tree(tree, f"trees[{i}]", splits, outputs) for i, tree in numbered]
        trees = self._root.children("oblivious_trees", "leaf_values leaf_weights splits")
        return [symmetric_tree(tree, splits) for tree in trees]

    def _columns(self, data: Data) -> tuple[Value, Splits]:
        """Returns what the trees read: the numbers, the one-hot tests, and then the counters."""
        indices = [feature.get("flat_feature_index") for feature in self._floats]
        borders: list[Any] = [
            f.numbers("borders", np.float32) if f.get("borders") else np.empty(0)
            for f in self._floats
        ]
        numbers = exact_at_cuts(data.select(indices), lambda: borders, FLOAT32, "left")
        for index, cuts in enumerate(borders):
            numbers.note_typical(index, cuts)
        parts = [numbers.values(FLOAT32)] if indices else []
        for feature in self._categories:
            data.note(feature.get("flat_feature_index"), spells_integers=True, refuses_missing=True)
        if self._categories:
            indices = [feature.get("flat_feature_index") for feature in self._categories]
            hashes = concat([_hashed(data, index) for index in indices])
        above = [_MISSING_IS_ABOVE[f.get("nan_value_treatment", "AsIs")] for f in self._floats]

        @cache
        def part_of(element: Element) -> Value:
            kind, index, value = element
            if kind == "cat_feature_value":
                return hashes[:, index]
            if kind == "cat_feature_exact_value":
                return hashes[:, index] == value
            number = parts[0][:, index]
            return ~(number <= value) if above[index] else number > value

        tests = [
            part_of(("cat_feature_exact_value", index, value)).astype(FLOAT32)
            for index, feature in enumerate(self._categories)
            for value in feature.get("values", None) or ()
        ]
        borders += [[0.5]] * len(tests) + [c.numbers("borders", np.float32) for c in self._counters]
        counters = counter_columns(self._counters, self._root.get("ctr_data", {}), part_of)
        features = np.repeat(np.arange(len(borders)), list(map(len, borders)))
        is_above = np.r_[above, np.zeros(len(borders) - len(above))].astype(bool)
        splits = Splits(features, np.concatenate([[], *borders]), is_above[features])
        if np.isnan(splits.borders).any():
            raise ModelError("one of its borders is NaN")
        return concat(parts + tests + counters or [hashes.astype(FLOAT32)]), splits

    def _loss(self) -> str:
        parameters = self._info.get("params", {})
        parameters = json.loads(parameters) if isinstance(parameters, str) else parameters
        return str(parameters.get("loss_function", {}).get("type", "RMSE"))

    def _class_parameters(self) -> Any:
        known = self._info.get("class_params", {})
        return json.loads(known) if isinstance(known, str) else known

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
        if loss in _MULTILABEL:
            return Answers(
                prediction=(margin > 0).astype(INT64),
                probabilities=expit(margin),
                margin=margin,
                classes=np.arange(max(margin.width, 2)),
            )
        classes = self._classes(max(margin.width, 2))
        if margin.width > 1:
            chances = expit(margin) if loss == "MultiClassOneVsAll" else softmax(margin)
            if len(classes) > margin.width:  # some were declared, and had no rows in training
                trained = self._class_parameters()["class_to_label"]
                chances = scatter(chances, trained, len(classes))
                margin = scatter(margin, trained, len(classes), -np.inf)
            answers = classified(classes, chances, margin)
            return replace(answers, prediction=best_class(classes, margin), keeps_column=True)
        cut = float(self._info.get("binclass_probability_threshold", 0.5))
        answers = classified(classes, expit(margin), margin)
        return replace(
            answers, prediction=second_if_above(classes, margin, np.log(cut / (1 - cut)))
        )
