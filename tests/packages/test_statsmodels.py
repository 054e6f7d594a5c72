import numpy as np
import pandas as pd  # noqa: F401  # for the formulas
import pytest
from package_models import NUMBERS, assert_same, compare, grade, is_bad, loans, runs_in_python

import ortcy

sm = pytest.importorskip("statsmodels.api")
smf = pytest.importorskip("statsmodels.formula.api")
families, links = sm.families, sm.families.links
pytestmark = pytest.mark.filterwarnings("ignore")


def per_year(amount, age):
    return amount / (age - 10)


def tables():
    X, rows, y = loans()
    X, rows = (part.assign(**{"old debt": part.debt**2}) for part in (X, rows))
    targets = {"y": y, "size": abs(y) + 1, "bad": is_bad(y), "count": abs(y).astype(int)}
    return X.assign(**targets, grade=np.unique(grade(y), return_inverse=True)[1]), rows


@pytest.mark.parametrize(
    "formula",
    [
        "job * city + age",
        "0 + C(job, Sum) + C(city, Treatment('Oslo')):income + age:debt",
        "np.log(income) + I(debt ** 2) + np.sqrt(age) + Q('old debt')",
        "center(age) * standardize(income) + C(age // 20) + I(debt > 3) + I(job == 'cook')",
        "per_year(debt, age) + income.clip(10, 30) + pd.cut(age, [0, 30, 50, 200])",
        "bs(debt, df=5, lower_bound=0, upper_bound=10):city + cr(age, df=4, constraints='center')",
    ],
)
def test_formula(formula):
    X, rows = tables()
    compare(smf.ols(f"y ~ {formula}", X).fit(), rows)


@pytest.mark.parametrize(
    ("name", "target", "options"),
    [
        ("glm", "size", {"family": families.Gamma(links.Log())}),
        ("glm", "size", {"family": families.Gamma()}),
        ("glm", "bad", {"family": families.Binomial(links.CLogLog())}),
        ("glm", "count", {"family": families.Poisson(), "exposure": np.full(300, 2.0)}),
        ("logit", "bad", {}),
        ("probit", "bad", {}),
        ("mnlogit", "grade", {}),
        ("poisson", "count", {}),
        ("negativebinomial", "count", {}),
        ("quantreg", "y", {}),
        ("rlm", "y", {}),
        ("mixedlm", "y", {"groups": "job"}),
        ("gee", "bad", {"groups": "job", "family": families.Binomial()}),
    ],
)
def test_model(name, target, options):
    X, rows = tables()
    model = getattr(smf, name)(f"{target} ~ city + income + debt", data=X, **options)
    compare(model.fit(), rows)


@pytest.mark.parametrize("container", [np.asarray, lambda frame: frame])
@pytest.mark.parametrize("name", ["OLS", "NegativeBinomial"])
def test_without_a_formula(name, container, tmp_path):
    X, rows = tables()
    design, rows = (container(sm.add_constant(part[NUMBERS])) for part in (X, rows))
    compare(getattr(sm, name)(X["count"], design).fit(), rows, tmp_path)


def test_a_gap_counts_where_a_lasso_has_no_weight(tmp_path):
    X, rows = tables()
    results = sm.OLS(X.y, X[NUMBERS]).fit_regularized(alpha=[0, 1e6, 0])
    assert results.params["income"] == 0
    compare(results, rows[NUMBERS], tmp_path)


def test_a_factor_that_looks_at_the_batch_runs_in_python():
    X, rows = tables()
    results = smf.ols("y ~ I(debt - debt.mean())", X).fit()
    runs_in_python(results, rows, "RegressionResultsWrapper")


def test_a_formula_that_overflowed_in_training_is_not_stored_without_its_dtypes():
    X, rows, y = loans()
    X, rows = (part[["age"]].astype("int8") for part in (X, rows))
    results = smf.ols("y ~ I(age * age)", X.assign(y=y)).fit()
    assert_same(ortcy.Predictor(results).predict(rows), results.predict(rows))
    with pytest.raises(ortcy.ModelError, match="may overflow"):
        ortcy.convert(results)


@pytest.mark.parametrize("formula", ["job * city + debt", "0 + C(job, Sum):debt", "C(debt // 5)"])
@pytest.mark.parametrize("name", ["job", "debt"])
def test_the_contributions_of_a_dropped_row_add_up_to_nan(formula, name):
    X, rows = tables()
    results, rows = smf.ols(f"y ~ {formula}", X).fit(), rows[:4].copy()
    rows.loc[rows.index[1], name] = np.nan
    for source in (results, ortcy.convert(results)):
        totals = ortcy.Predictor(source).contributions(rows, X[:20]).sum(axis=1)
        assert_same(totals, results.predict(rows))


def test_splines_of_degree_0_leave_a_gap_to_patsy():
    X, rows = tables()
    results = smf.ols("y ~ bs(debt, df=4, degree=0, lower_bound=0, upper_bound=10)", X).fit()
    rows.loc[rows.index[1], "debt"] = np.nan
    predictor = ortcy.Predictor(results, sample=X)
    for table in (X, rows):
        assert_same(predictor.predict(table[list(rows)]), results.predict(table))
