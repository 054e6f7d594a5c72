"""category_encoders, but for the encoders that compute something from an unseen text."""

from typing import Any

from ortcy._importers.packages.frames import Frame, changes_frame
from ortcy._importers.packages.tables import Asker, by_category
from ortcy.errors import ModelError

_ENCODERS = (
    "BackwardDifferenceEncoder BaseNEncoder BinaryEncoder CatBoostEncoder CountEncoder "
    "CountTargetEncoder GLMMEncoder GrayEncoder HelmertEncoder JamesSteinEncoder "
    "LeaveOneOutEncoder MEstimateEncoder OneHotEncoder OrdinalEncoder PolynomialEncoder "
    "QuantileEncoder RankHotEncoder SumEncoder TargetEncoder WOEEncoder"
)


def _mappings(encoder: Any) -> dict[Any, Any]:
    mapping = encoder.mapping or {}
    return mapping if isinstance(mapping, dict) else {x["col"]: x["mapping"] for x in mapping}


def _categories(encoder: Any) -> dict[Any, list[Any]]:
    """Returns the categories of each encoded column."""
    policies = (encoder.handle_unknown, encoder.handle_missing)
    if type(encoder).__name__ not in _ENCODERS.split() or any(map(callable, policies)):
        raise ModelError(f"its {type(encoder).__name__} computes a value for each unseen category")
    if getattr(encoder, "composite_members_", None):
        raise ModelError(f"its {type(encoder).__name__} encodes several columns as one")
    numbered = _mappings(getattr(encoder, "ordinal_encoder", None) or encoder)
    lumped = getattr(encoder, "min_group_lumping_", {})
    return {
        name: [*getattr(numbered[name], "index", numbered[name]), *lumped.get(name, {}).keys()]
        for name in encoder.cols
    }


@changes_frame(_ENCODERS)
def _encoder(step: Any, frame: Frame) -> None:
    names, outputs = list(step.feature_names_out_), {}
    for name in step.cols:
        generated = [name] if name in names else getattr(_mappings(step)[name], "columns", [])
        outputs[name] = [x for x in generated if x in names]
    by_category(Asker(frame, step.transform, names), _categories(step), outputs)


@changes_frame("SummaryEncoder", lambda step: step.encoder_list[0].feature_names_in_)
def _summary(step: Any, frame: Frame) -> None:
    names = list(step.get_feature_names_out())
    generated = {x: [step._get_col_name(x, q) for q in step.quantiles] for x in step.cols}
    outputs = {name: [x for x in listed if x in names] for name, listed in generated.items()}
    by_category(Asker(frame, step.transform, names), _categories(step.encoder_list[0]), outputs)


def _first_encoder(wrapper: Any) -> Any:
    return next(iter(wrapper.feature_encoders.values()))


@changes_frame("PolynomialWrapper", lambda step: _first_encoder(step).feature_names_in_)
def _for_each_class(step: Any, frame: Frame) -> None:
    encoded, labels = _first_encoder(step).cols, list(step.feature_encoders)
    names = [name for name in frame if name not in encoded]
    names += [f"{name}_{label}" for label in labels for name in encoded]
    outputs = {name: [f"{name}_{label}" for label in labels] for name in encoded}
    by_category(Asker(frame, step.transform, names), _categories(_first_encoder(step)), outputs)


@changes_frame("NestedCVWrapper", lambda step: step.feature_encoder.feature_names_in_)
def _nested(step: Any, frame: Frame) -> None:
    result = frame.apply(step.feature_encoder, frame)
    frame.clear()
    frame.put(result.names or range(result.width), result)
