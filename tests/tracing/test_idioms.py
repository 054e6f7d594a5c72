"""Common ways to write feature code compile, and a saved file gives pandas' values for them."""

import copy
import time
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import special
from sklearn.preprocessing import FunctionTransformer

import ortcy

pytestmark = pytest.mark.filterwarnings("ignore")

USUAL = pd.DataFrame(
    {"x": [1.5, 2.0, 3.0], "y": [2.0, 1.0, 9.0], "n": [1, 2, 3], "text": ["a", "b", "a b"]}
)
RARE = pd.DataFrame(
    {
        "x": [-7.5, np.nan, 0.5, 0.0, np.inf, np.nan],
        "y": [np.nan, 3.0, 0.5, -1.0, 4.0, np.nan],
        "n": [-7, 0, 2, 1, 100, 5],
        "text": ["", np.nan, "b", "a", "İß", "c"],
    },
    index=[4, 2, 0, 3, 1, 9],
)
XY = ["x", "y"]
RATES = pd.DataFrame({"text": ["a", "b"], "n": [1, 2], "rate": [0.5, 4.0]})
BY_TEXT, BY_BOTH = RATES.groupby("text")[["rate"]].mean(), RATES.set_index(["text", "n"])
LETTERS = pd.CategoricalDtype(["b", "a", "c"])


class Config:
    cap = 2.0

    @staticmethod
    def doubled(x):
        return x * 2

    @classmethod
    def capped(cls, x):
        return x.clip(upper=cls.cap)


@dataclass
class Settings:
    factor: float = 3.0

    def scaled(self, x):
        return x * self.factor

    @property
    def age(self):
        return time.time() * 0


SETTINGS, NESTED = Settings(), SimpleNamespace(inner=SimpleNamespace(offset=4))


def step_for(function):
    def as_floats(X):
        return np.asarray(function(X), float).reshape(len(X), -1)

    return FunctionTransformer(as_floats).fit(USUAL)


def through_attributes(X):
    X = copy.deepcopy(X)
    X.x = X.x.fillna(0)
    return X[XY]


def through_masks(X):
    level, numbers, before = X.n + 0, X[XY].copy(), X[["x"]].copy()
    before["level"] = level
    level[level < 0] = np.nan
    level.loc[X.x > 1] = X.n * 2
    numbers[numbers < 0] = 0
    return np.column_stack([level, numbers, before])


def through_loc(X):
    X = X.assign(level=0, small=X.n.astype("int32").clip(0, 3))
    X.loc[:, XY] = X[["y", "x"]] * 2
    X.loc[X.x < 0, "level"] = X.n
    X.loc[X.n < 1, "n"] = np.nan
    return X.drop(columns="text")


def into_a_copy(X):
    array = X[XY].to_numpy(copy=True)
    array[:, 0] = 1
    return np.append(array, np.expand_dims(X.x, 1), axis=1)


@pytest.mark.parametrize(
    "function",
    [
        through_attributes,
        through_masks,
        through_loc,
        into_a_copy,
        lambda X: Config.doubled(X.x) + Config.capped(X.y) + Config.cap,
        lambda X: SETTINGS.scaled(X.x) + SETTINGS.factor + NESTED.inner.offset,
        lambda X: np.c_[special.expit(X.x), special.logit(X.x)],
        lambda X: np.c_[special.boxcox1p(X.x, 0.15), special.boxcox1p(X.n, 0)],
        lambda X: np.c_[X.text.isin(RATES.text), X.text.isin(RATES.text.unique())],
        lambda X: np.log(X.x).replace([np.inf, -np.inf], 0),
        lambda X: X.x.astype("float32").replace([np.inf, 0], np.nan),
        lambda X: X.x + X.join(BY_TEXT, on="text").rate * BY_TEXT.at["a", "rate"],
        lambda X: X.join(BY_BOTH.rate, on=["text", "n"]).rate,
        lambda X: X.x + X.merge(BY_TEXT, "left", left_on="text", right_index=True).rate,
        lambda X: X.merge(BY_BOTH, "left", ["n", "text"]).rate,
        lambda X: np.c_[X.x.add(X.y, fill_value=0), X.x.sub(X.y, fill_value=1)],
        lambda X: X.get("absent", 1) + X.rename({"x": "z"}, axis=1).get("z"),
        lambda X: np.c_[np.nanmean(X[XY], axis=1), np.nansum(X[XY], 1), np.nanmax(X[XY], -1)],
        lambda X: np.median([X.x, X.n, X.n * 2.0, X.y], axis=0),
        lambda X: np.median(X[["n", "x"]].assign(z=1.0), axis=1),
        lambda X: X.count(axis=1),
        lambda X: np.divide(X.y, X.x, out=np.zeros(len(X)), where=X.x != 0),
        lambda X: np.divide(1, X[XY].values, out=np.ones((len(X), 2)), where=X[XY].values > 0),
        lambda X: np.interp(X.x, [0, 2, 5], [0, 1, -3]),
        lambda X: pd.cut(X.x, [-9, 0, 1, 9], labels=["z", "a", "z"], ordered=False).cat.codes,
        lambda X: pd.cut(X.x, [0, 0, 2, 9], labels=False, include_lowest=True, duplicates="drop"),
        lambda X: pd.get_dummies(pd.cut(X.x, [0, 2, 9]), prefix="x"),
        lambda X: pd.get_dummies(pd.Categorical(X.text, ["a", "b"]), dtype=float),
        lambda X: pd.get_dummies(X[["text", "x"]].astype({"text": LETTERS}), drop_first=True),
        lambda X: pd.get_dummies(X.text.astype(LETTERS)).reindex(["a", "z"], axis=1, fill_value=0),
    ],
)
def test_code_that_compiles_and_is_saved(function, tmp_path):
    step = step_for(function)
    ortcy.Predictor(step, sample=USUAL, allow_python=False).save(tmp_path / "model.onnx")
    stored = ortcy.Predictor(tmp_path / "model.onnx")
    for rows in (USUAL, *(RARE[i : i + 1] for i in range(len(RARE))), RARE):
        np.testing.assert_allclose(stored.transform(rows), step.transform(rows), 1e-12, 1e-15)


def test_a_count_of_words_raises_for_a_gap_as_pandas_does():
    predictor = ortcy.Predictor(
        step_for(lambda X: X.text.str.split().apply(len)), sample=USUAL, allow_python=False
    )
    assert predictor.transform(USUAL).ravel().tolist() == [1, 1, 2]
    assert predictor.transform(RARE[:1]).item() == 0
    with pytest.raises(ortcy.InputError):
        predictor.transform(RARE)


def changes_the_settings(X):
    settings = SETTINGS
    settings.factor = 3.0
    return X.x


def writes_under_a_view(X):
    x = X.x.copy()
    frame = x.to_frame()
    x[x < 0] = 0
    return frame


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (changes_the_settings, "sets the attribute `factor`"),
        (writes_under_a_view, "shares its memory"),
        (lambda X: X.x + SETTINGS.age, "module time"),
        (lambda X: X.x * Settings().factor, "more than its attributes"),
        (lambda X: X[["text"]].isin(RATES.text), "not a list"),
        (lambda X: X.x - np.median(X.x), "over the rows"),
        (lambda X: X.x - np.nanmean(X[XY]), "over the rows"),
    ],
)
def test_code_that_stays_in_python(function, reason):
    (report,) = ortcy.Predictor(step_for(function), sample=USUAL).explain()
    assert reason in report.reason


@pytest.mark.parametrize(("holder", "name"), [(Config, "cap"), (SETTINGS, "factor")])
def test_a_setting_that_changes_is_noticed(holder, name, monkeypatch):
    step = step_for(lambda X: SETTINGS.scaled(Config.capped(X.y)))
    predictor = ortcy.Predictor(step, sample=USUAL, allow_python=False)
    before = predictor.transform(USUAL)
    monkeypatch.setattr(holder, name, 5.0)
    np.testing.assert_array_equal(predictor.transform(USUAL), step.transform(USUAL))
    assert (predictor.transform(USUAL) != before).any()


def test_the_digits_of_an_integer_are_text(asked):
    step = step_for(lambda X: X.n.astype(str).str.zfill(3).str[:2].isin(["00", "-0"]))
    predictor = ortcy.Predictor(step, sample=USUAL, allow_python=False)
    for rows in (USUAL, RARE):
        for data in (rows, rows.to_dict("records")):
            np.testing.assert_array_equal(predictor.transform(data), step.transform(rows))
    assert not asked
