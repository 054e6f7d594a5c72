"""Pipelines with the user's own code compile whole, and answer as scikit-learn does."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, RegressorMixin, TransformerMixin
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.validation import check_is_fitted

import ortcy

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "price": RNG.uniform(1, 9, 60).round(1),
        "rooms": RNG.integers(1, 6, 60),
        "area": np.where(RNG.random(60) < 0.2, np.nan, RNG.uniform(20, 90, 60)),
        "city": RNG.choice(["Oslo", "Rome", "Lima"], 60),
    }
)
NUMBERS = FRAME[["price", "rooms"]]
Y = RNG.normal(size=60)
NEW = FRAME.assign(city=FRAME.city.replace("Lima", "Kyiv"), price=FRAME.price[::-1].to_numpy())
LARGE = 4


def assert_whole(pipeline, rows, sample=None):
    predictor = ortcy.Predictor(pipeline, sample=sample, allow_python=False)
    converted = ortcy.convert(pipeline, rows if sample is None else sample)
    stored = ortcy.Predictor(converted.SerializeToString())
    for model in (predictor, stored):
        for data in (rows, rows.to_dict("records")):
            np.testing.assert_allclose(model.predict(data), pipeline.predict(rows), atol=1e-9)
    assert [report.reason for report in predictor.explain() if report.reason] == []


def add_features(X):
    X = X.copy()
    X["per_room"] = X["price"] / X["rooms"].fillna(2)
    X["area"] = X["area"].fillna(X["rooms"].fillna(0) * 20)
    X["is_grand"] = (X["city"].isin(["Oslo", "Kyiv"]) & (X["rooms"] >= LARGE)).astype(int)
    X["size"] = np.where(X["area"] > 50, "large", "small")
    return X.drop(columns="rooms")


def with_features(model):
    encoder = OneHotEncoder(handle_unknown="ignore")
    columns = make_column_transformer((encoder, ["city", "size"]), remainder=StandardScaler())
    return make_pipeline(FunctionTransformer(add_features), columns, model).fit(FRAME, Y)


def test_a_function_of_a_frame_with_text():
    assert_whole(with_features(DecisionTreeRegressor(random_state=0)), NEW)


def test_records_may_have_gaps_and_fractions_where_the_sample_has_integers():
    rows = NEW.assign(rooms=np.resize([np.nan, 2.5, 4], 60))
    assert_whole(with_features(Ridge()), rows, sample=FRAME)


def test_a_number_is_not_taken_for_text():
    pipeline = make_pipeline(FunctionTransformer(lambda X: X[["city"]] == "7"), Ridge())
    pipeline.fit(FRAME.assign(city=np.resize(["7", "8"], 60)), Y)
    predictor, record = ortcy.Predictor(pipeline), FRAME.iloc[0].to_dict() | {"city": 7}
    np.testing.assert_allclose(predictor.predict(record), pipeline.predict(pd.DataFrame([record])))


def test_none_stays_apart_from_nan():
    step = FunctionTransformer(lambda X: X[["city"]].where(X[["city"]] != "Lima", "other"))
    imputer = SimpleImputer(strategy="constant", fill_value="Oslo")
    pipeline = make_pipeline(step, imputer, OneHotEncoder(handle_unknown="ignore"), Ridge())
    predictor = ortcy.Predictor(pipeline.fit(FRAME, Y), allow_python=False)
    for city in ("Lima", None, np.nan):
        rows = FRAME[:1].assign(city=pd.Series([city], dtype=object))
        np.testing.assert_allclose(predictor.predict(rows), pipeline.predict(rows))


def test_trees_do_not_cut_a_logarithm_that_was_taken_in_float32():
    narrow = NUMBERS.astype(np.float32)
    step = FunctionTransformer(lambda X: np.log(X).astype(float))
    pipeline = make_pipeline(step, DecisionTreeRegressor()).fit(narrow, Y)
    assert "rounds in float32" in ortcy.Predictor(pipeline, sample=narrow).explain()[0].reason


def test_a_function_in_a_branch():
    ratio = FunctionTransformer(lambda X, by: np.log(X[:, [0]] / X[:, [1]] + by), kw_args={"by": 1})
    branch = make_pipeline(SimpleImputer(), ratio, StandardScaler())
    columns = make_column_transformer((branch, ["area", "rooms"]))
    assert_whole(make_pipeline(columns, Ridge()).fit(FRAME, Y), NEW)


def test_columns_that_swap_their_names():
    swap = FunctionTransformer(lambda X: X.rename(columns={"price": "rooms", "rooms": "price"}))
    first = make_column_transformer((StandardScaler(), ["price"]))
    assert_whole(make_pipeline(swap, first, Ridge()).fit(NUMBERS, Y), NUMBERS)


class Winsorizer(TransformerMixin, BaseEstimator):
    def __init__(self, columns=()):
        self.columns = columns

    def fit(self, X, y=None):
        self.median_, self.tops_ = X[self.columns].median(), X[self.columns].quantile(0.8).to_dict()
        return self

    def _clipped(self, X, name):
        return X[name].clip(upper=self.tops_[name])

    def transform(self, X):
        check_is_fitted(self)
        X = X[self.columns].fillna(self.median_)
        for name in X.columns:
            X[name] = self._clipped(X, name)
        return X - self.median_


def test_a_class_with_fitted_attributes():
    pipeline = make_pipeline(Winsorizer(["area", "price"]), Ridge()).fit(FRAME, Y)
    assert_whole(pipeline, NEW, sample=FRAME)
    with pytest.raises(ortcy.ModelError, match="pass sample="):
        ortcy.convert(pipeline)


class Dummies(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.columns_ = pd.get_dummies(X).columns
        return self

    def transform(self, X):
        return pd.get_dummies(X).reindex(columns=self.columns_, fill_value=0)


def test_dummies_with_fixed_columns():
    pipeline = make_pipeline(Dummies(), DecisionTreeRegressor(random_state=0)).fit(FRAME, Y)
    assert_whole(pipeline, NEW, sample=FRAME)


def test_bins_go_to_an_encoder():
    def banded(X):
        return pd.cut(X["price"], [2, 4, 8], labels=["cheap", "dear"]).to_frame()

    pipeline = make_pipeline(FunctionTransformer(banded), OneHotEncoder(), Ridge()).fit(FRAME, Y)
    assert_whole(pipeline, NEW)


class Blend(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        self.scaler_ = StandardScaler().fit(X)
        self.parts_ = [Ridge().fit(X, y), DecisionTreeRegressor(max_depth=3).fit(X, y)]
        return self

    def predict(self, X):
        mean = sum(part.predict(X) for part in self.parts_) / len(self.parts_)
        return np.maximum(0, mean + self.scaler_.transform(X)[:, 0])


def test_a_regressor_around_fitted_estimators():
    assert_whole(Blend().fit(NUMBERS, Y), NEW[["price", "rooms"]], sample=NUMBERS)


def test_the_inverse_of_a_target():
    model = TransformedTargetRegressor(
        Ridge(), func=lambda y: np.log(y / 2 + 9), inverse_func=lambda y: 2 * (np.exp(y) - 9)
    )
    assert_whole(model.fit(NUMBERS, Y), NUMBERS)


def test_a_step_in_python_gets_the_dtypes_of_the_users_code():
    digits = FunctionTransformer(lambda X: X.astype(str).map(len))
    doubled = FunctionTransformer(lambda X: X * 2)
    pipeline = make_pipeline(doubled, digits, Ridge()).fit(NUMBERS * 3, Y)
    answers = ortcy.Predictor(pipeline).predict(NUMBERS.to_dict("records"))
    np.testing.assert_allclose(answers, pipeline.predict(NUMBERS))


def test_a_stored_model_refuses_an_integer_that_overflows():
    small = NUMBERS.astype(np.int8)
    pipeline = make_pipeline(FunctionTransformer(lambda X: X * X), Ridge()).fit(small, Y)
    stored = ortcy.Predictor(ortcy.convert(pipeline, small).SerializeToString())
    with pytest.raises(ortcy.InputError, match="too large"):
        stored.predict(small * 10)


def squared(X):
    return X * X


def test_a_pickle_keeps_the_users_code():
    pipeline = make_pipeline(FunctionTransformer(squared), Ridge()).fit(NUMBERS, Y)
    restored = pickle.loads(pickle.dumps(ortcy.Predictor(pipeline)))
    rows = NUMBERS.astype(np.int8) * 10
    np.testing.assert_allclose(restored.predict(rows), pipeline.predict(rows))
    pipeline[0].func = lambda X: X * X  # which pickle cannot hold, and must not silently drop
    with pytest.raises((pickle.PicklingError, AttributeError)):
        pickle.dumps(ortcy.Predictor(pipeline))


def test_samplers_do_nothing_in_a_prediction():
    imblearn = pytest.importorskip("imblearn")
    steps = StandardScaler(), imblearn.over_sampling.SMOTE(random_state=0), LogisticRegression()
    assert_whole(imblearn.pipeline.make_pipeline(*steps).fit(NUMBERS, (Y > 0.5) * 1), NUMBERS)


def logged_class():
    class Logged:
        def fit(self, X, y=None):
            self.mean, self.log = X.mean(), []
            return self

        def transform(self, X):
            self.log.append(len(X))
            return X - self.mean

        def fit_transform(self, X, y=None):
            return self.fit(X).transform(X)

    return Logged


def test_a_registered_function_stands_for_transform():
    kind = logged_class()
    pipeline = make_pipeline(kind(), Ridge()).fit(NUMBERS, Y)
    assert not ortcy.Predictor(pipeline, sample=NUMBERS).explain()[0].compiled
    ortcy.register(kind)(lambda step, X: X - step.mean)
    assert_whole(pipeline, NUMBERS, sample=NUMBERS)


def test_a_registered_function_that_is_wrong_is_not_used():
    kind = logged_class()
    ortcy.register(kind)(lambda step, X: X + step.mean)
    pipeline = make_pipeline(kind(), Ridge()).fit(NUMBERS, Y)
    predictor = ortcy.Predictor(pipeline, sample=NUMBERS)
    assert "differs" in predictor.explain()[0].reason
    np.testing.assert_allclose(predictor.predict(NUMBERS), pipeline.predict(NUMBERS))


def test_rows_that_the_program_refuses_do_not_hide_a_difference_in_the_others():
    kind = logged_class()
    ortcy.register(kind)(lambda step, X: X * 1 + step.mean)
    sample = NUMBERS.assign(rooms=np.r_[2**60, NUMBERS.rooms[1:]])  # too large for a program
    step = kind().fit(NUMBERS)
    assert "differs" in ortcy.Predictor(step, sample=sample).explain()[0].reason


class RowMean(RegressorMixin, BaseEstimator):
    """Records no columns. A frame's mean skips missing values, and an array's does not."""

    def fit(self, X, y=None):
        self.is_fitted_ = True
        return self

    def predict(self, X):
        first = X.iloc[:, 0] if hasattr(X, "iloc") else X[:, 0]
        return np.nan_to_num(np.asarray(X.mean(axis=1) + first), nan=-1.0)


class MeanColumn(TransformerMixin, BaseEstimator):
    fit, _predict = RowMean.fit, RowMean.predict

    def transform(self, X):
        return self._predict(X).reshape(-1, 1)


def doubled():
    return FunctionTransformer(lambda X: X * 2)


@pytest.mark.parametrize(
    "steps",
    [
        [StandardScaler(), RowMean()],
        [StandardScaler().set_output(transform="pandas"), MeanColumn(), Ridge()],
        [FunctionTransformer(np.sqrt), MeanColumn(), Ridge()],
        [make_column_transformer(("passthrough", ["price", "area"])), MeanColumn(), Ridge()],
        [doubled(), make_column_transformer((MeanColumn(), ["price", "area"])), Ridge()],
        [doubled(), SimpleImputer(), RowMean()],
    ],
)
def test_a_file_tells_whether_a_step_gets_a_frame_or_an_array(steps):
    rows = FRAME[["price", "area"]]
    assert_whole(make_pipeline(*steps).fit(rows, Y), rows, sample=rows.dropna())


class Stateless(TransformerMixin, BaseEstimator):
    def __init__(self, names):
        self.names = names

    def fit(self, X, y=None):
        return self

    def transform(self, X):
        if missing := set(self.names) - set(X.columns):
            raise ValueError(f"{len(missing)} columns are missing")
        return X[self.names] * 2


def test_a_class_that_checks_for_its_columns_compiles_without_a_sample():
    assert_whole(make_pipeline(Stateless(["rooms", "price"]), Ridge()).fit(FRAME, Y), NEW)


def test_a_union_of_steps_that_have_nothing_to_fit():
    union = make_union(Stateless(["rooms"]), Stateless(["price"]))
    assert_whole(make_pipeline(union, Ridge()).fit(FRAME, Y), NEW, sample=FRAME)
