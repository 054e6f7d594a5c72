"""`ortcy check --against`, which asks the training library."""

import sys

import catboost
import lightgbm
import pandas as pd
import pytest
import xgboost
from booster_data import classes, numbers
from cli_data import CATBOOST, FRAME, SMALL, TARGET


@pytest.mark.parametrize("library", ["lightgbm", "xgboost", "catboost"])
def test_against_the_library(cli, library):
    frame, labels = FRAME.dropna().astype({"shop": int}), classes(TARGET, 2)
    frame["city"] = frame.city.cat.rename_categories({"Zürich": "Bern"})
    frame.to_csv("rows.csv")
    for name, y in (("right.json", labels[frame.index]), ("wrong.json", 1 - labels[frame.index])):
        if library == "lightgbm":
            lightgbm.LGBMClassifier(verbose=-1, **SMALL).fit(frame, y).booster_.save_model(name)
        elif library == "xgboost":
            xgboost.XGBClassifier(enable_categorical=True, **SMALL).fit(frame, y).save_model(name)
        else:
            model = catboost.CatBoostClassifier(cat_features=["city"], **CATBOOST).fit(frame, y)
            model.save_model(name, format="cbm")
    cli("convert", "right.json", "-o", "model.onnx")
    done = cli("check", "model.onnx", "--against", "right.json", "-i", "rows.csv")
    assert done.status == 0 and f"passed against {library} " in done.out, done
    done = cli("check", "model.onnx", "--against", "wrong.json", "-i", "rows.csv", "--json")
    assert done.status == 1 and all(output["mismatches"] for output in done.json["outputs"])


def test_against_finds_a_faulty_export_that_onnxruntime_passes(cli, monkeypatch):
    x, y = numbers()
    model = catboost.CatBoostRegressor(nan_mode="Min", **CATBOOST).fit(x, y)
    model.save_model("model.cbm")
    model.save_model("good.onnx", format="onnx")
    model.set_scale_and_bias(1, 0.47)
    model.save_model("bad.onnx", format="onnx")
    pd.DataFrame(x, columns=list("abcd")).dropna().to_parquet("rows.parquet")
    assert "library was not asked" in cli("check", "bad.onnx", "-i", "rows.parquet").out
    flags = "--against", "model.cbm", "-i", "rows.parquet"
    assert [cli("check", name, *flags).status for name in ("good.onnx", "bad.onnx")] == [0, 1]
    cli("check", "good.onnx", *flags[:2]).assert_refused("--input")
    cli("check", "good.onnx", *flags[2:], "--against", "bad.onnx").assert_refused("--reference")
    monkeypatch.setitem(sys.modules, "catboost", None)
    cli("check", "good.onnx", *flags).assert_refused("catboost")
