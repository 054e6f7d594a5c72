"""Feature code as people write it compiles whole without a sample, and the program answers."""

import pickle
import re
import string
from collections import Counter
from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, TransformerMixin
from sklearn.cluster import KMeans
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, LabelEncoder, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.validation import check_array, check_is_fitted

import ortcy
from ortcy._importers.tracing import cached

pytestmark = pytest.mark.filterwarnings("ignore")


def trips(seed, rows=40):
    rng = np.random.default_rng(seed)

    def some(*values):
        return pd.Series([values[i] for i in rng.integers(0, len(values), rows)])

    booked = pd.Timestamp("2023-11-20") + pd.to_timedelta(rng.integers(0, 10**7, rows), "s")
    return pd.DataFrame(
        {
            "trip": np.arange(rows),
            "booked": booked,
            "day": (booked + pd.to_timedelta(rng.integers(0, 60, rows), "D")).strftime("%Y-%m-%d"),
            "born": some("31/01/1980", "02/03/1999", f"1{seed}/12/2001"),
            "name": some("Ek, Mr. Jo", "Núñez, Mrs. Ana", "Oh, Dr. Li", f"Ray{seed}, Ms. Al"),
            "mail": some("a@web.org", "B.c@Mail.com ", f"d{seed}@web.org"),
            "seat": some("A/12/W", "B/7/M", np.nan, f"C/{seed}/W"),
            "origin": some("Oslo", "Rome", "Lima", "Kyiv" * seed or "Oslo"),
            "target": some("Oslo", "Rome", np.nan),
            "fee": some("$1,200.50", "$80", "free", f"${seed}"),
            "fare": rng.uniform(5, 400, rows).round(2),
            "age": np.where(rng.random(rows) < 0.2, np.nan, rng.integers(1, 90, rows)),
            "adults": rng.integers(1, 4, rows),
            "children": rng.integers(0, 3, rows),
            "member": rng.random(rows) < 0.5,
            "lat": rng.uniform(-60, 60, rows),
            "lon": rng.uniform(-170, 170, rows),
        }
    )


TRAIN, NEW = trips(0), trips(1)
Y = np.random.default_rng(2).normal(size=len(TRAIN))
NUMERIC = ["fare", "age", "adults", "children"]
REGIONS = {"Oslo": "north", "Rome": "south"}
holidays = pd.to_datetime(["2023-12-25", "2024-01-01"])
tax = 0.2


def assert_program_answers(model, rows, asked, method="predict"):
    predictor = ortcy.Predictor(model, allow_python=False, intra_op_num_threads=1)
    expected, answer = getattr(model, method)(rows.copy()), getattr(predictor, method)
    same = np.testing.assert_allclose if expected.dtype.kind == "f" else np.testing.assert_equal
    tolerance = {"atol": 1e-7} if expected.dtype.kind == "f" else {}
    same(answer(rows), expected, **tolerance)
    if rows.ndim == 2 and hasattr(rows, "columns"):
        records = rows.astype(object).where(rows.notna(), None).to_dict("records")
        same(np.concatenate(list(map(answer, records))), expected, **tolerance)
        same(answer(records), expected, **tolerance)
    assert answer(rows).dtype == expected.dtype
    assert not asked
    return predictor


def with_model(*steps):
    numbers = (
        make_pipeline(SimpleImputer(), StandardScaler()),
        make_column_selector(dtype_include=["number", "bool"]),
    )
    texts = (
        OneHotEncoder(handle_unknown="ignore"),
        make_column_selector(dtype_exclude=["number", "bool"]),
    )
    return make_pipeline(*steps, make_column_transformer(numbers, texts), Ridge())


def calendar(df):
    df["day"] = pd.to_datetime(df["day"])
    df["lead"] = (df["day"] - df["booked"].dt.normalize()).dt.days
    df["hours"] = (df["day"] - df["booked"]).dt.total_seconds() / 3600
    df["week"] = df["day"].dt.isocalendar().week.astype(int)
    df["weekday"] = df["day"].dt.day_name()
    df["is_holiday"] = df["day"].isin(holidays).astype(int)
    df["is_new"] = (df["booked"] >= "2024-01-15").astype(int)
    for part, period in [("hour", 24), ("month", 12)]:
        df[f"{part}_sin"] = np.sin(2 * np.pi * getattr(df["booked"].dt, part) / period)
    df["season"] = (df["day"].dt.month % 12 // 3).map({0: "winter", 1: "spring"}).fillna("other")
    df["month"] = df["day"].dt.month.astype(str)
    return df.loc[:, "lead":]


def age_in_years(df):
    born = pd.to_datetime(df["born"], format="%d/%m/%Y", errors="coerce")
    years = (datetime(2024, 6, 1) - born).dt.days // 365
    return pd.DataFrame({"years": years, "weeks": (df["booked"] - born) / np.timedelta64(1, "W")})


def titles(df):
    out = pd.DataFrame()
    out["title"] = df["name"].str.extract(r" ([A-Za-z]+)\.", expand=False)
    out["title"] = out["title"].replace(["Dr", "Rev"], "Rare").replace({"Ms": "Mrs"})
    out["surname"] = df["name"].apply(lambda name: name.split(",")[0].upper())
    out["words"] = df["name"].str.split().str.len()
    out["domain"] = df["mail"].str.strip().str.lower().str.split("@").str[-1]
    out["has_seat"] = df["seat"].notna() * 1
    out["is_org"] = df["mail"].str.contains(r"\.org$").astype(int)
    return out


def amount(text):
    try:
        return float(text.lstrip("$"))
    except ValueError:
        return -1.0


def seats(df):
    df = df[["seat", "fee"]].copy()
    df["amount"] = df["fee"].apply(amount)
    df[["deck", "row", "side"]] = df["seat"].str.split("/", expand=True)
    df["row"] = df["row"].astype(float)
    df["first"] = df["seat"].fillna("U").str[0]
    df["fee"] = pd.to_numeric(df["fee"].str.replace(r"[$,]", "", regex=True), errors="coerce")
    df.drop("seat", axis=1, inplace=True)
    return df


def routes(df):
    return df.assign(
        route=df["origin"] + "-" + df["target"].fillna("none"),
        party=lambda x: x["origin"] + "_" + x["adults"].astype(str),
        is_round=(df["origin"] == df["target"]).astype(int),
        region=df["origin"].map(REGIONS).fillna("far"),
    )[["route", "party", "is_round", "region"]]


def families(df):
    df = df[[*NUMERIC, "member"]]
    df["size"] = df["adults"] + df["children"]
    df["alone"] = 0
    df.loc[df["size"] == 1, "alone"] = 1
    df.loc[df["age"] < 18, "stage"] = "child"
    df["cents"] = df["fare"] % 1
    df["tens"] = df["fare"] * (1 + tax) // 2.5
    df["guest"] = (~df["member"] & (df["fare"] > 100)).astype(int)
    df["band"] = pd.cut(df["age"], [0, 18, 65, np.inf]).astype(str)
    df["level"] = pd.cut(df["fare"], [0, 50, 200, 999], labels=[1, 2, 3]).astype(int)
    df.fillna({"age": 30, "stage": "adult"}, inplace=True)
    return df


def age_group(age):
    if pd.isna(age):
        return "unknown"
    if age < 18:
        return "child"
    return "adult" if 18 <= age < 65 else "senior"


def row_by_row(df):
    out = df[["fare"]].copy()
    out["group"] = df["age"].apply(age_group)
    out["per_child"] = df.apply(lambda r: r["fare"] / r.children if r.children else 0, axis=1)
    out["is_local"] = df.apply(lambda r: int(r.origin in ["Oslo", "Rome"] and r.fare < 99), axis=1)
    out["capped"] = df["adults"].map(lambda n: min(n, 2))
    out["digits"] = df["fare"].apply(lambda x: len(str(x)))
    return out


def distance(df, home=(59.9, 10.7)):
    lat, lon, lat0, lon0 = map(np.radians, [df.lat, df.lon, *home])
    a = np.sin((lat - lat0) / 2) ** 2 + np.cos(lat) * np.cos(lat0) * np.sin((lon - lon0) / 2) ** 2
    with np.errstate(divide="ignore"):
        bearing = np.degrees(np.arctan2(lon - lon0, lat - lat0))
    spread = df[NUMERIC].std(axis=1)
    return pd.DataFrame({"km": 12742 * np.arcsin(np.sqrt(a)), "bearing": bearing, "spread": spread})


def by_dtype(df):
    df = df[[*NUMERIC, "origin", "target"]].copy()
    for name in df.select_dtypes(exclude="number").columns:
        df[name] = df[name].fillna("Unknown").astype("category")
    for name in df.columns:
        if pd.api.types.is_numeric_dtype(df[name]):
            df[name] = np.log1p(df[name])
    df.columns = df.columns.str.lower()
    return df.reset_index(drop=True)


FUNCTIONS = [
    calendar,
    age_in_years,
    titles,
    seats,
    routes,
    families,
    row_by_row,
    distance,
    by_dtype,
]


@pytest.mark.parametrize("function", FUNCTIONS)
def test_functions(function, asked):
    model = with_model(FunctionTransformer(function)).fit(TRAIN.copy(), Y)
    assert_program_answers(model, NEW, asked)


class Step(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        return self


class Frequencies(Step):
    COLUMNS = ["origin", "target"]  # noqa: RUF012

    def fit(self, X, y):
        self.shares_ = {name: X[name].value_counts(normalize=True) for name in self.COLUMNS}
        self.ages_ = X.groupby("adults")["age"].median().to_dict()
        self.low_, self.high_ = X[NUMERIC].quantile(0.1), X[NUMERIC].quantile(0.9)
        return self

    def transform(self, X):
        check_is_fitted(self)
        out = X[NUMERIC].clip(self.low_, self.high_, axis=1)
        out["age"] = out["age"].fillna(X["adults"].map(self.ages_))
        for name, shares in self.shares_.items():
            out[name + "_share"] = X[name].map(shares).fillna(0)
        out["rare"] = X["origin"].apply(
            lambda x: x if self.shares_["origin"].get(x, 0) > 0.3 else "rare"
        )
        return out


class Prepared(Step):
    def fit(self, X, y):
        self.imputer_ = SimpleImputer().fit(X[NUMERIC])
        self.encoder_ = OneHotEncoder(handle_unknown="ignore").fit(X[["origin"]])
        self.labels_ = LabelEncoder().fit(X["target"].fillna("none"))
        self.places_ = KMeans(3, n_init=1, random_state=0).fit(X[["lat", "lon"]] / 10)
        return self

    def transform(self, X):
        numbers = pd.DataFrame(self.imputer_.transform(X[NUMERIC]), columns=NUMERIC, index=X.index)
        names = self.encoder_.get_feature_names_out(["origin"])
        dummies = self.encoder_.transform(X[["origin"]]).toarray()
        out = pd.concat([numbers, pd.DataFrame(dummies, X.index, names)], axis=1)
        out["target"] = self.labels_.transform(X["target"].fillna("none"))
        out["place"] = self.places_.predict(X[["lat", "lon"]] / 10)
        return out


class Dummies(Step):
    def _dummies(self, X):
        return pd.get_dummies(
            X[["fare", "origin", "adults"]], columns=["origin", "adults"], dtype=int
        )

    def fit(self, X, y):
        self.columns_ = self._dummies(X).columns
        return self

    def transform(self, X):
        return self._dummies(X).reindex(columns=self.columns_, fill_value=0)


class Statistics(Step):
    def fit(self, X, y):
        self.counts_ = Counter(X["origin"])
        self.fares_ = X.groupby("origin")["fare"].agg(["mean", "size"]).reset_index()
        return self

    def transform(self, X):
        out = X.filter(regex="^(fare|age|origin)").assign(count=X["origin"].map(self.counts_))
        out.loc[X["seat"].isna(), ["fare", "age"]] = 0
        out["period"] = X["booked"].dt.strftime("%Y-%m")
        out["route"] = X["origin"].str.cat(X["target"], sep="-")
        out["size_or_age"] = X["age"].combine_first(X["fare"])
        return out.merge(self.fares_, on="origin", how="left")


class FilledStatistics(Statistics):
    def transform(self, X):
        return super().transform(X).fillna({"mean": 0})


class Dropper:
    def fit(self, X, y):
        self.useless = ["trip", "booked", "day", "born", "name", "mail", "seat", "fee"]
        return self

    def transform(self, X):
        X = X.drop(columns=self.useless)
        X.insert(0, "party", X.pop("adults") + X.pop("children"))
        return X


@pytest.mark.parametrize("kind", [Frequencies, Prepared, Dummies, FilledStatistics, Dropper])
def test_classes_that_do_not_record_their_columns(kind, asked):
    predictor = assert_program_answers(with_model(kind()).fit(TRAIN, Y), NEW, asked)
    assert not hasattr(predictor, "feature_names_in_")


class Pick(Step):
    def __init__(self, columns):
        self.columns = columns

    def transform(self, X):
        return X[self.columns]


def test_pickers_in_a_union(asked):
    words = make_pipeline(Pick("name"), CountVectorizer())
    union = make_union(make_pipeline(Pick(NUMERIC), SimpleImputer()), words)
    assert_program_answers(make_pipeline(union, Ridge()).fit(TRAIN, Y), NEW, asked)


class Ratios(Step):
    def transform(self, X):
        X = check_array(X)
        return np.c_[X, X[:, 0] / X[:, 2], np.linalg.norm(X[:, 1:], axis=1), np.ones(len(X))]


def test_a_class_of_arrays(asked):
    train, new = (x[["fare", "lat", "adults"]].to_numpy() for x in (TRAIN, NEW))
    assert_program_answers(make_pipeline(Ratios(), Ridge()).fit(train, Y), new, asked)


STOP_WORDS = {"mr", "mrs"}


def clean(text):
    text = re.sub(r"\d+", " 0 ", text.lower()).translate(str.maketrans("", "", string.punctuation))
    return " ".join(word for word in text.split() if word not in STOP_WORDS)


TEXT_MODELS = {
    "preprocessor": [TfidfVectorizer(preprocessor=clean, ngram_range=(1, 2))],
    "tokenizer": [CountVectorizer(tokenizer=lambda text: re.findall(r"[a-z]+|\.", text))],
    "series": [FunctionTransformer(lambda x: x.str.lower().apply(clean)), CountVectorizer()],
    "dense": [CountVectorizer(), FunctionTransformer(lambda x: np.asarray(x.todense()))],
}


@pytest.mark.parametrize("name", TEXT_MODELS)
def test_documents(name, asked):
    last = GaussianNB(var_smoothing=1) if name == "dense" else LogisticRegression()
    model = make_pipeline(*TEXT_MODELS[name], last).fit(TRAIN["name"], Y > 0)
    predictor = assert_program_answers(model, NEW["name"], asked, "predict_proba")
    np.testing.assert_array_equal(predictor.predict(list(NEW["name"])), model.predict(NEW["name"]))
    with pytest.raises(ortcy.InputError):
        predictor.predict(pd.Series(["Jo", np.nan]))


class Folds(RegressorMixin, BaseEstimator):
    def _features(self, X):
        return X[NUMERIC].fillna(-1).assign(each=X.fare / X.adults)

    def fit(self, X, y):
        X = self._features(X)
        self.models_ = [DecisionTreeRegressor(max_depth=3).fit(X[i::3], y[i::3]) for i in range(3)]
        self.linear_ = {"ridge": Ridge().fit(X, y)}
        return self

    def predict(self, X):
        X = self._features(X)
        total = np.zeros(X.shape[0])
        for model in self.linear_.values():
            total += model.predict(X)
        each = [model.predict(X) for model in self.models_]
        stacked = np.column_stack([total, np.mean(each, axis=0)]) @ np.array([0.3, 0.7])
        return np.expm1(stacked + np.average(each, axis=0, weights=[1, 2, 3])).clip(0)


class Vote(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        X, self.classes_ = np.log1p(X[NUMERIC].fillna(0)), np.unique(y)
        self.parts_ = [
            ("lr", LogisticRegression().fit(X, y)),
            ("dt", DecisionTreeClassifier(max_depth=2).fit(X, y)),
        ]
        return self

    def predict_proba(self, X):
        X = np.log1p(X[NUMERIC].fillna(0))
        return sum(part.predict_proba(X) for _, part in self.parts_) / 2

    def predict(self, X):
        return self.classes_[np.argmax(self.predict_proba(X), axis=1)]


class Cutoff:
    def __init__(self, model, threshold):
        self.model, self.threshold = model, threshold

    def predict_proba(self, X):
        return self.model.predict_proba(X)

    def predict(self, X):
        return ((self.predict_proba(X)[:, 1] >= self.threshold) | (X["fare"] > 390)).astype(int)


def test_a_blend_on_changed_data(asked):
    assert_program_answers(Folds().fit(TRAIN, Y), NEW, asked)


@pytest.mark.parametrize("method", ["predict", "predict_proba"])
def test_classifiers(method, asked):
    vote = Vote().fit(TRAIN, np.array(["low", "mid", "top"], object)[np.digitize(Y, [-0.5, 0.5])])
    assert list(assert_program_answers(vote, NEW, asked, method).classes_) == ["low", "mid", "top"]
    columns = make_column_transformer((StandardScaler(), ["fare"]), (OneHotEncoder(), ["target"]))
    inner = make_pipeline(columns, LogisticRegression()).fit(TRAIN, Y > 0)
    assert_program_answers(Cutoff(inner, 0.45), NEW, asked, method)


@pytest.mark.parametrize("function", [calendar, families, distance])
def test_a_saved_model_answers_alike(function, tmp_path):
    model = with_model(FunctionTransformer(function)).fit(TRAIN.copy(), Y)
    ortcy.Predictor(model, sample=TRAIN).save(tmp_path / "model.onnx")
    answers = ortcy.Predictor(tmp_path / "model.onnx").predict(NEW)
    np.testing.assert_allclose(answers, model.predict(NEW.copy()), atol=1e-7)


def test_joined_text_is_stored_as_tables():
    def joined(X):
        return (X.origin + X.target + "/" + X.adults.astype(str)).to_frame("key")

    model = with_model(FunctionTransformer(joined)).fit(TRAIN, Y)
    stored = ortcy.Predictor(ortcy.convert(model, TRAIN).SerializeToString())
    rows = pd.concat([NEW, TRAIN.assign(origin="Osl", target="oRome")])
    np.testing.assert_allclose(stored.predict(rows), model.predict(rows), atol=1e-9)


def test_a_function_of_unseen_text_cannot_be_stored(tmp_path):
    model = with_model(FunctionTransformer(titles)).fit(TRAIN, Y)
    with pytest.raises(ortcy.ModelError, match=r"column 'name'.*pickle the Predictor"):
        ortcy.Predictor(model, sample=TRAIN).save(tmp_path / "model.onnx")


def test_a_class_that_does_not_record_its_columns_is_explained_by_the_later_steps():
    model = make_pipeline(Pick(["fare", "adults"]), Ridge()).fit(TRAIN, Y)
    predictor = ortcy.Predictor(model, allow_python=False)
    contributions = predictor.contributions(NEW, background=TRAIN, by_column=False)
    expected = (model[0].transform(NEW) - model[0].transform(TRAIN).mean()) * model[-1].coef_
    np.testing.assert_allclose(contributions[:, :-1], expected, atol=1e-9)


def test_a_pickle_keeps_cached_functions_and_unknown_columns(asked):
    model = with_model(Pick(["name", "mail", "seat"]), FunctionTransformer(titles)).fit(TRAIN, Y)
    restored = pickle.loads(pickle.dumps(ortcy.Predictor(model, allow_python=False)))
    np.testing.assert_allclose(restored.predict(NEW), model.predict(NEW))
    assert not asked


def test_the_cache_is_bounded(monkeypatch):
    monkeypatch.setattr(cached, "_MOST_TEXTS", 8)
    function = cached.CachedFunction([cached.Operation(len)], "f")
    for count in (5, 7, 30, 1):
        texts = np.array(["x" * (count + n) for n in range(count)], object)
        assert function.many(texts).tolist() == list(map(function.one, texts)) == [*map(len, texts)]
        assert len(function._results) <= 8
