import numpy as np
import pytest
from package_models import TEXTS, assert_same, compare, is_bad, loans, unusual, with_dates
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder, StandardScaler

import ortcy

skrub = pytest.importorskip("skrub")


@pytest.mark.parametrize(
    "estimator",
    [
        HistGradientBoostingClassifier(max_iter=5),
        RandomForestClassifier(4, random_state=0),
        LogisticRegression(),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_tabular_pipeline(estimator, tmp_path):
    X, rows, y = loans("job", "income")
    model = skrub.tabular_pipeline(estimator).fit(X.assign(empty=np.nan), is_bad(y))
    rows = rows.assign(empty=np.nan)
    spelled_gaps = rows[:6].assign(job=["N/A", "  ", "", " " * 40, "\t\t", "\u3000"])
    compare(model, rows, tmp_path, [spelled_gaps, *list(unusual(rows))[:3]])


def test_any_blank_text_is_missing():
    X, rows, y = loans("job")
    model = make_pipeline(skrub.TableVectorizer(), Ridge()).fit(X, y)
    predictor = ortcy.Predictor(model, allow_python=False)
    for table in (rows, rows[:2].assign(job=[" \t \u2003", "diver"])):
        assert_same(predictor.predict(table), model.predict(table))


@pytest.mark.parametrize(
    ("periodic", "spelling"), [(None, "%Y-%m-%d"), ("spline", None), ("circular", None)]
)
def test_dates(periodic, spelling):
    X, rows, y = loans()
    X, rows = (with_dates(part, has_gaps=True) for part in (X, rows))
    if spelling:
        X, rows = (part.assign(day=part.day.dt.strftime(spelling)) for part in (X, rows))
    encoder = skrub.DatetimeEncoder(
        add_weekday=True, add_day_of_year=True, periodic_encoding=periodic
    )
    last = HistGradientBoostingClassifier(max_iter=9, min_samples_leaf=2)
    model = make_pipeline(skrub.TableVectorizer(datetime=encoder), last).fit(X, is_bad(y))
    compare(model, rows, None, [])


def test_steps_for_some_columns(tmp_path):
    X, rows, y = loans()
    X, rows = (part.astype({"city": "category"}) for part in (X, rows))
    steps = (
        skrub.Cleaner(),
        skrub.ApplyToCols(OrdinalEncoder(), cols=TEXTS),
        skrub.ApplyToCols(StandardScaler(), cols=["age"], keep_original=True),
        skrub.DropCols("debt"),
    )
    compare(make_pipeline(*steps, Ridge()).fit(X, y), rows, None, [])
