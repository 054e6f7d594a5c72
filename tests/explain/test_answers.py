"""Explanations are of the very answer that `predict` gives, however the rows come."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
import shap
import xgboost
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import ensemble, linear_model
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_extraction import DictVectorizer
from sklearn.impute import KNNImputer
from sklearn.pipeline import make_pipeline

import ortcy

pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid feature names")

RNG = np.random.default_rng(0)
LOANS = pd.DataFrame(
    {"income": RNG.lognormal(10, 1, 400), "debt": RNG.random(400), "loans": RNG.poisson(2, 400)}
)
RISK = 3 * LOANS.debt - np.log(LOANS.income) + LOANS.loans / 2
# Rows that have only a count left lie equally far from many others.
GAPS = LOANS.assign(income=LOANS.income.where(RNG.random(400) < 0.7))
GAPS = GAPS.assign(debt=LOANS.debt.where(RNG.random(400) < 0.7))


def boosting():
    return ensemble.GradientBoostingRegressor(n_estimators=8, random_state=0)


def in_branch(step):
    return make_column_transformer((step, list(LOANS)))


@pytest.mark.parametrize("imputer", [KNNImputer(), in_branch(KNNImputer())])
def test_ties_among_neighbours_are_settled_as_in_the_prediction(imputer):
    model = make_pipeline(imputer, boosting()).fit(GAPS, RISK)
    predictor = ortcy.Predictor(model)
    assert predictor.contribution_names() == list(GAPS)
    for background in (None, GAPS[:20]):
        values = predictor.contributions(GAPS, background)
        assert_allclose(values.sum(axis=1), model.predict(GAPS), atol=1e-5)
    for row in (LOANS.iloc[0], LOANS.to_numpy()[0], LOANS.iloc[0].to_dict()):
        assert predictor.reasons(row) == predictor.reasons(LOANS[:1])
    assert predictor.interactions(GAPS[:0]).shape == (0, 4, 4)


def test_a_row_that_only_the_library_answers_is_refused():
    member = make_pipeline(KNNImputer(), boosting())
    model = ensemble.VotingRegressor([("only", member)]).fit(GAPS, RISK)
    predictor, whole = ortcy.Predictor(model), GAPS.dropna()
    values = predictor.contributions(whole, GAPS)
    assert_allclose(values.sum(axis=1), model.predict(whole), atol=1e-5)
    for method in (predictor.contributions, predictor.reasons):
        with pytest.raises(ortcy.InputError, match="only the library") as refusal:
            method(GAPS)
        assert GAPS.iloc[refusal.value.row].isna().any()


@pytest.mark.parametrize("step", [PCA(), in_branch(PCA())])
def test_trees_that_cut_within_a_steps_rounding_stay_compiled(step):
    table = GAPS.fillna(1)
    model = make_pipeline(step, lightgbm.LGBMRegressor(n_estimators=20, verbose=-1))
    predictor = ortcy.Predictor(model.fit(table, RISK))
    assert predictor.explain()[-1].compiled
    assert_allclose(predictor.contributions(table).sum(axis=1), model.predict(table), atol=1e-5)


def test_the_records_of_a_dict_vectorizer_may_lack_keys(tmp_path):
    records = [row.dropna().to_dict() for _, row in GAPS.iterrows()]
    model = make_pipeline(DictVectorizer(), boosting()).fit(records, RISK)
    ortcy.Predictor(model).save(tmp_path / "model.onnx")
    for predictor in map(ortcy.Predictor, (model, tmp_path / "model.onnx")):
        for background in (None, records[:20]):
            values = predictor.contributions(records, background)
            assert_allclose(values.sum(axis=1), model.predict(records), atol=1e-5)
        ((reason,),) = predictor.reasons({"loans": 2}, 1, toward="higher")
        assert (reason.column, reason.value) == ("income", None)


def test_a_saved_isolation_forest_has_the_same_reasons(tmp_path):
    predictor = ortcy.Predictor(ensemble.IsolationForest(n_estimators=5, random_state=0).fit(LOANS))
    predictor.save(tmp_path / "model.onnx")
    saved = ortcy.Predictor(tmp_path / "model.onnx")
    assert not hasattr(saved, "classes_")
    assert saved.reasons(LOANS) == predictor.reasons(LOANS)


def test_rounding_is_no_reason():
    predictor = ortcy.Predictor(linear_model.Ridge().fit(LOANS, RISK))
    for row in range(10):
        assert predictor.reasons(LOANS.iloc[[row]], background=LOANS.iloc[[row] * 7]) == [[]]


def test_a_fault_in_the_background_is_not_laid_on_the_rows():
    predictor = ortcy.Predictor(boosting().fit(LOANS, RISK))
    with pytest.raises(ortcy.InputError, match="in row 1 of the background") as refusal:
        predictor.contributions(LOANS, LOANS[:2].assign(debt=[0, np.inf]))
    assert (refusal.value.row, refusal.value.column) == (None, "debt")
    with pytest.raises(ortcy.InputError, match="in the background, the frame lacks"):
        predictor.prepare_background(LOANS[["debt"]])


def test_the_bits_do_not_depend_on_how_the_rows_reach_the_trees():
    x = np.c_[np.ones(400), LOANS + 1, np.ones(400)]  # the trees skip the first and the last
    predictor = ortcy.Predictor(xgboost.XGBRegressor(n_estimators=8).fit(x, RISK))
    for background in (None, predictor.prepare_background(x[:9])):
        values = predictor.contributions(x, background)
        assert_array_equal(predictor.contributions(sparse.csr_matrix(x), background), values)
        assert_array_equal(predictor.contributions(x[3].tolist(), background), values[3:4])
        assert_array_equal(predictor.shap_explanation(x, background).values, values[:, :-1])


def test_shap_agrees_on_a_large_background_if_it_keeps_every_row():
    model = boosting().fit(LOANS, RISK)
    values = ortcy.Predictor(model).contributions(LOANS[:5], LOANS)[:, :-1]
    masker = shap.maskers.Independent(LOANS, max_samples=len(LOANS))
    assert_allclose(values, shap.TreeExplainer(model, masker).shap_values(LOANS[:5]), atol=1e-5)
