"""A compiled model is stored whole, so it answers where none of its packages is installed."""

import json
import sys

import numpy as np
import pytest
from outside import call
from package_models import assert_same, is_bad, loans, records_of
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import ortcy

PACKAGES = "category_encoders feature_engine imblearn interpret patsy skrub statsmodels"
SCORE = f"""
import json, sys
sys.modules.update(dict.fromkeys("{PACKAGES} pandas scipy sklearn".split()))
import ortcy
records = json.load(open("records.json"))
print(json.dumps([ortcy.Predictor(path).predict(records).tolist() for path in sys.argv[1:]]))
"""


@pytest.mark.filterwarnings("ignore")
def test_stored_models_need_no_package(tmp_path):
    for package in PACKAGES.split():
        pytest.importorskip(package)
    import skrub
    import statsmodels.formula.api as smf
    from category_encoders import TargetEncoder
    from feature_engine.outliers import Winsorizer
    from imblearn.ensemble import BalancedRandomForestClassifier
    from interpret.glassbox import ExplainableBoostingRegressor

    X, rows, y = loans("job")
    forest = BalancedRandomForestClassifier(3, random_state=0)
    machine = ExplainableBoostingRegressor(outer_bags=1, max_rounds=9, interactions=0, n_jobs=1)
    models = [
        make_pipeline(Winsorizer(), TargetEncoder(), forest).fit(X, is_bad(y)),
        make_pipeline(skrub.TableVectorizer(), Ridge()).fit(X, y),
        machine.fit(X, y),
        smf.ols("y ~ city * np.log(income)", X.assign(y=y)).fit(),
    ]
    paths = [tmp_path / f"{number}.onnx" for number in range(len(models))]
    for model, path in zip(models, paths, strict=True):
        path.write_bytes(ortcy.convert(model).SerializeToString())
    (tmp_path / "records.json").write_text(json.dumps(records_of(rows)))
    answers = json.loads(call([sys.executable, "-c", SCORE, *paths], tmp_path))
    for model, answer in zip(models, answers, strict=True):
        assert_same(np.array(answer), model.predict(rows))


def test_no_package_is_imported_for_a_model_that_has_none(tmp_path):
    code = f"""
import sys, ortcy, sklearn.linear_model
ortcy.Predictor(sklearn.linear_model.Ridge().fit([[0], [1]], [0, 1]))
print([x for x in sys.modules if any(name in x.split(".") for name in {PACKAGES.split()})])
"""
    assert call([sys.executable, "-c", code], tmp_path).strip() == "[]"
