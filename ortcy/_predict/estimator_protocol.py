"""What scikit-learn's pipelines, scorers and inspection tools ask of a fitted estimator."""

from typing import Any, TypeVar

Self = TypeVar("Self")


class FittedEstimator:
    """Behaves as scikit-learn's FrozenEstimator: fitting and cloning change nothing."""

    def fit(self: Self, X: Any = None, y: Any = None, **parameters: Any) -> Self:
        """Does nothing, since the model is fitted already.

        Args:
            X: Ignored.
            y: Ignored.
            **parameters: Ignored.

        Returns:
            This object.
        """
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Returns a classifier's accuracy, or a regressor's R², as scikit-learn computes it.

        Args:
            X: The rows.
            y: Their true labels or values.
            sample_weight: A weight for each row.
        """
        from sklearn import metrics

        metric = metrics.accuracy_score if hasattr(self, "classes_") else metrics.r2_score
        return float(metric(y, self.predict(X), sample_weight=sample_weight))  # type: ignore[attr-defined]

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Returns no parameters, since none can be changed.

        Args:
            deep: Ignored.
        """
        return {}

    def __sklearn_clone__(self: Self) -> Self:
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_tags__(self) -> Any:
        from sklearn import utils

        is_classifier = hasattr(self, "classes_")
        is_regressor = not is_classifier and hasattr(self, "predict")
        return utils.Tags(
            estimator_type="classifier" if is_classifier else "regressor" if is_regressor else None,
            target_tags=utils.TargetTags(required=False),
            classifier_tags=utils.ClassifierTags() if is_classifier else None,
            regressor_tags=utils.RegressorTags() if is_regressor else None,
            transformer_tags=utils.TransformerTags() if hasattr(self, "transform") else None,
            input_tags=utils.InputTags(allow_nan=True, sparse=True, string=True),
        )
