"""FLAML's AutoML: its own preparation of a frame, and then the best estimator that it found."""

from dataclasses import replace
from typing import Any

import numpy as np

from ortcy._importers.answers import Answers, best_class, class_array
from ortcy._importers.data import Data
from ortcy._importers.packages import imports
from ortcy._importers.packages.frames import Frame
from ortcy._importers.packages.tables import Asker, by_category
from ortcy._importers.sklearn.registry import answer, transform
from ortcy._ir.value import one_hot
from ortcy.errors import ModelError

# These only turn categories into codes before they call the estimator that they hold.
_LEARNERS = (
    "CatBoostEstimator ElasticNetEstimator ExtraTreesEstimator LassoLarsEstimator LGBMEstimator "
    "LRL1Classifier LRL2Classifier RandomForestEstimator XGBoostLimitDepthEstimator "
    "XGBoostSklearnEstimator"
)


@imports("columns", "AutoML")
def _columns(automl: Any) -> tuple[int, list[str]]:
    preparation = automl._transformer
    if not hasattr(preparation, "_cat_columns"):  # it was fitted on an array
        return automl.model.estimator.n_features_in_, []
    names = [*preparation._cat_columns, *preparation._num_columns]
    if preparation._datetime_columns or not all(isinstance(name, str) for name in names):
        raise ModelError("ortcy compiles an AutoML only for named columns of numbers or text")
    return len(names), names


def _prepared(automl: Any, data: Data) -> Data:
    preparation, frame = automl._transformer, Frame(data, _columns(automl)[1])
    texts, numbers = preparation._cat_columns, preparation._num_columns

    def prepare(table: Any) -> Any:
        return automl.model._preprocess(preparation.transform(table))

    if texts:
        categories = dict(zip(texts, preparation._ordinal_encoder.categories_, strict=True))
        by_category(Asker(frame, prepare, list(frame)), categories, {x: [x] for x in texts})
    if numbers:
        columns = frame.take(numbers)
        if preparation._drop and columns.probe is not None:
            columns = replace(columns, probe=columns.probe.set_axis(range(len(numbers)), axis=1))
        frame.put(numbers, transform(preparation.transformer, columns).as_passed_on())
    return replace(frame.to_data(), probe=None if data.probe is None else prepare(frame.probe))


@imports("model", "AutoML")
def _automl(automl: Any, data: Data) -> Answers:
    learner, task = automl.model, automl._state.task
    is_known = type(learner).__module__.startswith("flaml.")
    if not is_known or type(learner).__name__ not in _LEARNERS.split():
        raise ModelError(f"ortcy has no importer for its learner {type(learner).__name__}")
    if task.is_ts_forecast() or task.is_nlp():
        raise ModelError("ortcy has no importer for an AutoML that forecasts, or reads language")
    features = _prepared(automl, data) if hasattr(automl._transformer, "_cat_columns") else data
    answers = answer(learner.estimator, features)
    if not automl._label_transformer:
        return answers
    classes = class_array(automl._label_transformer.classes_[answers.classes.astype(np.int64)])
    prediction = best_class(classes, one_hot(answers.label_index(), len(classes)))
    return replace(answers, prediction=prediction, classes=classes)
