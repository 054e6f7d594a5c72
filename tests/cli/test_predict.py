"""`ortcy convert` and `ortcy predict`, against the training libraries on the frames themselves."""

import bz2
import csv
import gzip
import io
import json
import subprocess
import sys
from pathlib import Path

import catboost
import lightgbm
import numpy as np
import onnx
import pandas as pd
import pipeline_models
import pytest
import xgboost
from booster_data import classes, numbers
from cli_data import (
    CATBOOST,
    CSV,
    FRAME,
    GERMAN,
    ROWS,
    SMALL,
    TARGET,
    assert_scores,
    table_in,
    with_line,
)
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from stock import stock_session
from systems import IS_WINDOWS, make_link

import ortcy


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("a.csv", "b.parquet"),
        ("a.parquet", "b.jsonl.gz"),
        ("a.jsonl.bz2", "b.tsv"),
        ("it's [a].TSV.gz", "~b; .csv.bz2")
        if IS_WINDOWS
        else ("it's [a]*.TSV.gz", '~b"; .csv.bz2'),
        ("a.jsonl", "b.jsonl"),
        ("a.jsonl", "b.parquet"),
    ],
)
def test_formats(predict, estimator, small_batches, source, target):
    content = {
        "csv": CSV.encode(),
        "tsv": ROWS.to_csv(index=False, sep="\t").encode(),
        "jsonl": ROWS.to_json(orient="records", lines=True).encode(),
        "parquet": ROWS.to_parquet(),
    }[source.split(".")[1].lower()]
    content = {"gz": gzip.compress, "bz2": bz2.compress}.get(source.split(".")[-1], bytes)(content)
    done = predict(content, "--keep=id", "-o", target, "--threads=3", "--json", name=source)
    assert (done.json["rows"], done.err) == (60, "")
    path = Path(target).absolute()
    if "parquet" in target:
        scores = pd.read_parquet(path)
    elif "jsonl" in target:
        scores = pd.read_json(path, lines=True, dtype=False)
    else:
        scores = pd.read_csv(path, sep="\t" if "tsv" in target else ",", dtype={"id": str})
    assert_scores(scores, estimator)


def test_refusals(predict, cli):
    predict("").assert_refused("it is empty")
    predict(CSV, "--keep=name").assert_refused("['name']", "--keep")
    predict(CSV.replace("id,age", "Age,AGE")).assert_refused("columns 1 and 2", "'age'")
    predict(CSV, name="rows.xlsx").assert_refused("--from")
    predict(CSV, name="rows.parquet").assert_refused("rows.parquet")
    predict(gzip.compress(CSV.encode())[:-20], name="rows.csv.gz").assert_refused("rows.csv.gz")
    predict(CSV, "-o", "out.xls").assert_refused("--to")
    predict(CSV.replace("id,", "prediction,"), "--keep=prediction").assert_refused("twice")
    predict(GERMAN + "x;1.5;Oslo;1;7;1\n").assert_refused("line ")
    make_link("rows.csv", "link.csv")
    for name in ("rows.csv", "link.csv", "model.txt"):
        predict(CSV, "-o", name).assert_refused("it is an input")
    cli("predict", "model.txt", "absent.csv").assert_refused("absent.csv")
    cli("convert", "model.txt", "-o", "model.txt").assert_refused("it is an input")
    cli("convert", "rows.csv", "-o", "model.onnx").assert_refused("rows.csv")


def test_no_rows(predict):
    header = "id,prediction,probability_0,probability_1,probability_2\n"
    assert predict(CSV.splitlines()[0], "--keep=id").out == header
    assert predict(ROWS[:0].to_parquet(), "--keep=id", name="rows.parquet").out == header


def test_unseen_categories_are_counted(predict, estimator, small_batches):
    rows = ROWS.astype({"city": object, "shop": int})
    rows.loc[[3, 30, 59], "city"], rows.loc[7, "shop"] = "Bern", 8
    done = predict(rows.to_csv(index=False), "--keep=id")
    assert (
        "4 cells held a category that the model never saw: 3 in 'city', such as 'Bern'" in done.err
    )
    assert "1 in 'shop', such as 8" in done.err
    assert_scores(table_in(done), estimator, rows.astype({"city": "category", "shop": "category"}))


def test_formulas_are_inert_and_other_text_is_kept(predict):
    formulas = ["=1+1", "@SUM(A1)", "+A1", "-2+3", " =A1", "\tx"]
    others = ["-5", "+1.5e3", "-", "a=b", "1e5", "NA", " x ", 'say "hi"', "a\nb", "a;=1", ""]
    content = (
        ROWS[:17].assign(id=formulas + others).rename(columns={"id": "=id"}).to_csv(index=False)
    )

    def ids(done):
        return [cells[0] for cells in csv.reader(io.StringIO(done.out))]

    done = predict(content, "--keep", "=id")
    assert ids(done) == [f"'{text}" for text in ["=id", *formulas]] + others
    assert "before 7 cells" in done.err and '"a;=1"' in done.out
    assert ids(predict(content, "--keep", "=id", "--verbatim")) == ["=id", *formulas, *others]
    lines = predict(content, "--keep", "=id", "--to=jsonl").out.splitlines()
    assert [json.loads(line)["=id"] or "" for line in lines] == formulas + others


def test_a_model_without_names(cli):
    x, y = numbers(gaps=0)
    x[0, :3] = np.nan
    model = xgboost.XGBRegressor(missing=0, **SMALL).fit(x, y)
    model.save_model("model.ubj")
    assert cli("convert", "model.ubj", "-o", "model.onnx", "--missing=0").status == 0
    frame = pd.DataFrame(x, columns=list("abcd"))

    def run(table, *flags, **options):
        table.to_csv("rows.csv", **options)
        return cli("predict", "model.onnx", "rows.csv", *flags)

    for done in (
        run(frame),
        run(frame, "--keep=id", index_label="id"),
        run(frame.iloc[:, ::-1].assign(e=1), "--features=a,b,c,d"),
        run(pd.DataFrame(x), "--header"),
        run(frame, "--no-header", header=False, index=False),
        run(frame, "--no-header", "--keep=1", header=False),
    ):
        np.testing.assert_allclose(table_in(done).prediction, model.predict(x), atol=1e-5)
    run(frame, header=False, index=False).assert_refused("has numbers", "--no-header")
    run(frame.assign(e=1)).assert_refused("takes 4 columns", "has 5", "--features")


def test_a_row_that_the_model_refuses_is_named(cli, small_batches):
    frame = FRAME.assign(city=FRAME.city.cat.rename_categories({"Zürich": "Bern"}))
    xgboost.XGBRegressor(enable_categorical=True, **SMALL).fit(frame, TARGET).save_model("m.json")
    Path("rows.csv").write_text(with_line(frame.to_csv(index=False), 77, "1,Rome,1,7,1"))
    done = cli("predict", "m.json", "rows.csv", "-o", "out.csv")
    done.assert_refused("line 77, column 'city'", "'Rome'", "--na")


def test_catboost_takes_all_text_as_categories(cli):
    frame = FRAME.assign(city=FRAME.city.astype(object).fillna(""), shop=FRAME.shop.astype(int))
    pool = catboost.Pool(frame, np.where(TARGET > 1, "=yes", "no"), cat_features=["city", "shop"])
    model = catboost.CatBoostClassifier(**CATBOOST).fit(pool)
    model.save_model("model.json", format="json", pool=pool)
    Path("rows.csv").write_text(frame.to_csv(index=False, sep=";").replace(";", "; "), "utf-8")
    scores = table_in(cli("predict", "model.json", "rows.csv"))
    np.testing.assert_allclose(
        scores["probability_no"], model.predict_proba(frame)[:, 1], atol=1e-6
    )
    assert scores.prediction.tolist() == [x.replace("=", "'=") for x in model.predict(frame)]


@pytest.mark.parametrize("trained_on_text", [False, True])
def test_catboost_categories_are_spelt_as_in_training(cli, trained_on_text):
    frame = pd.DataFrame({"visits": FRAME.visits, "member": TARGET > 1})
    frame["zip"] = np.array([7, 501, 100000])[classes(TARGET**2, 3)]
    floats = frame.astype({"zip": float})
    training = floats.astype({"zip": str, "member": str}) if trained_on_text else frame
    model = catboost.CatBoostRegressor(cat_features=["member", "zip"], **CATBOOST)
    model.fit(training, TARGET + frame.zip % 5).save_model("model.cbm")
    floats.to_csv("floats.csv")
    floats.to_json("floats.jsonl", orient="records", lines=True)
    Path("capitals.csv").write_text(floats.to_csv().replace("rue", "RUE").replace("alse", "ALSE"))
    if not trained_on_text:
        floats.to_parquet("floats.parquet")
        floats.to_csv("german.csv", sep=";", decimal=",")
        frame.astype(int).to_csv("digits.csv")
        frame.assign(zip=frame.zip.map("{:05}".format)).to_csv("zeros.csv")
        Path("r.csv").write_text(frame.to_csv().replace("100000", "1e+05"))
    for path in [*Path().glob("*.csv"), *Path().glob("floats.[jp]*")]:
        done = cli("predict", "model.cbm", path)
        expected = model.predict(training)
        np.testing.assert_allclose(
            table_in(done).prediction, expected, atol=1e-5, err_msg=str(path)
        )
        assert not done.err


def test_categories_of_text_match_numbers_and_booleans(cli):
    frame = pd.DataFrame({"member": TARGET > 1, "zip": classes(TARGET**2, 3) + 500})
    training = frame.astype(str).astype("category")
    model = lightgbm.LGBMRegressor(verbose=-1, **SMALL).fit(training, TARGET)
    model.booster_.save_model("model.txt")
    frame.astype({"zip": float}).to_json("rows.json", orient="records")
    scores = table_in(cli("predict", "model.txt", "rows.json"))
    np.testing.assert_allclose(scores.prediction, model.predict(training), atol=1e-6)


def test_catboost_with_several_classes(cli):
    x, y = numbers()
    frame = pd.DataFrame(x, columns=list("abcd"))
    model = catboost.CatBoostClassifier(**CATBOOST).fit(frame, classes(y, 3) + 1)
    model.save_model("model.cbm")
    frame.to_csv("rows.csv")
    scores = table_in(cli("predict", "model.cbm", "rows.csv", "--contributions", "--reasons", "1"))
    labels = model.predict(frame)[:, 0]
    assert scores.prediction.tolist() == labels.tolist()
    values = model.get_feature_importance(catboost.Pool(frame), type="ShapValues", thread_count=1)
    np.testing.assert_allclose(scores.contribution_1_a, values[:, 0, 0], atol=1e-5)
    largest = values[np.arange(len(x)), labels - 1, :-1].max(axis=1).clip(0)
    np.testing.assert_allclose(scores.reason_1_contribution.fillna(0), largest, atol=1e-5)
    report = cli("check", "model.cbm", "--against", "model.cbm", "-i", "rows.csv", "--json").json
    assert report["passed"]
    assert len(report["outputs"]) == 2


def test_an_export_of_a_pipeline(cli):
    model, feeds = pipeline_models.on_frame(next(iter(pipeline_models.ON_FRAME)))
    onnx.save(model, "model.onnx")
    frame = pd.DataFrame({name: x[:, 0] for name, x in reversed(feeds.items())})
    frame.to_csv("rows.csv", index=False)
    done = cli("predict", "model.onnx", "rows.csv")
    labels, chances = stock_session(model).run(None, feeds)
    assert table_in(done).prediction.tolist() == labels.tolist()
    np.testing.assert_allclose(table_in(done).iloc[:, 1:], chances, atol=1e-5)
    assert "86 in 'city', such as 'elsewhere'" in done.err
    assert (
        cli("check", "model.onnx", "-i", "rows.csv", "--json").json["outputs"][0]["values"] == 600
    )


def test_contributions_and_reasons(predict, estimator):
    scores = table_in(predict(CSV, "--contributions", "--reasons=2"))
    expected = estimator.predict(ROWS[list(FRAME)], pred_contrib=True).reshape(60, 3, 6)
    names = np.array(estimator.feature_name_)
    for k in range(3):
        columns = [*(f"contribution_{k}_{name}" for name in names), f"bias_{k}"]
        np.testing.assert_allclose(scores[columns], expected[:, k], atol=1e-4)
    assert scores.reason_toward.tolist() == scores.prediction.tolist()
    pushes = expected[np.arange(60), scores.prediction, :-1]
    for rank, indices in enumerate(np.argsort(-pushes).T[:2], 1):
        values = pushes[np.arange(60), indices].clip(0)
        columns = np.where(values > 0, names[indices], "")
        assert scores[f"reason_{rank}"].fillna("").tolist() == columns.tolist()
        ours = scores[f"reason_{rank}_contribution"].fillna(0)
        np.testing.assert_allclose(ours, values, atol=1e-4)
    assert len(scores.columns) == 4 + 18 + 7


def test_reasons_toward_one_class_come_with_their_values(predict, estimator):
    lines = predict(CSV, "--reasons=5", "--toward=2", "--to=jsonl").out.splitlines()
    pushes = estimator.predict(ROWS[list(FRAME)], pred_contrib=True).reshape(60, 3, 6)[:, 2, :-1]
    table = ROWS[list(FRAME)].set_axis(estimator.feature_name_, axis=1)
    for row, record in enumerate(map(json.loads, lines)):
        named = {record[f"reason_{k}"]: record[f"reason_{k}_value"] for k in range(1, 6)}
        cells = table.iloc[row][pushes[row] > 0].items()
        named.pop(None, None)
        assert named == {name: None if pd.isna(cell) else cell for name, cell in cells}
    predict(CSV, "--reasons=1", "--toward=late").assert_refused("'late'", "[0, 1, 2]")
    predict(CSV, "--toward=2").assert_refused("--toward", "--reasons")


def test_contributions_that_add_up_to_the_probability(predict):
    scores = table_in(predict(CSV, "--contributions", "--adds-up-to=probability"))
    sums = scores.filter(regex="^(contribution_1_|bias_1)").sum(axis=1)
    np.testing.assert_allclose(sums, scores.probability_1, atol=1e-5)
    predict(CSV, "--contributions", "--adds-up-to=prediction").assert_refused("no output")


def test_a_linear_model_is_explained_against_a_background(cli, small_batches):
    x, y = numbers(gaps=0)
    frame = pd.DataFrame(x, columns=list("abcd"))
    model = LinearRegression().fit(frame, y)
    onnx.save(ortcy.convert(model), "model.onnx")
    frame[:9].to_csv("rows.csv")
    frame.to_parquet("typical.parquet")
    command = "predict", "model.onnx", "rows.csv", "--contributions"
    cli(*command).assert_refused("model.onnx", "--background")
    scores = table_in(cli(*command, "--background", "typical.parquet"))
    assert list(scores) == ["prediction", *(f"contribution_{name}" for name in "abcd"), "bias"]
    np.testing.assert_allclose(scores.iloc[:, 1:5], (x[:9] - x.mean(0)) * model.coef_, atol=1e-5)


@pytest.mark.unsanitized
def test_pipes(predict, estimator):
    done = subprocess.run(
        [
            sys.executable,
            "-m",
            "ortcy",
            "predict",
            "model.txt",
            "-",
            "--keep=id",
            "--from=csv.gz",
            "--to=parquet",
        ],
        input=gzip.compress(CSV.encode()),
        capture_output=True,
        check=True,
    )
    assert_scores(pd.read_parquet(io.BytesIO(done.stdout)), estimator)


def test_check_and_bench_take_tables(predict, cli, small_batches):
    assert predict(GERMAN).status == cli("convert", "model.txt", "-o", "model.onnx").status == 0
    done = cli("check", "model.onnx", "-i", "rows.csv")
    assert done.status == 0 and "passed against onnxruntime" in done.out and "60 values" in done.out
    done = cli("bench", "model.onnx", "-i", "rows.csv", "--batch=20", "--seconds=0", "--json")
    assert done.json["passed"] and done.json["results"][0]["batch"] == 20


def test_an_input_of_int64_gets_every_digit(cli):
    ports = [onnx.helper.make_tensor_value_info(x, onnx.TensorProto.INT64, [None, 1]) for x in "xy"]
    graph = onnx.helper.make_graph(
        [onnx.helper.make_node("Neg", ["x"], ["y"])], "", ports[:1], ports[1:]
    )
    model = onnx.load("add.onnx")
    model.graph.CopyFrom(graph)
    onnx.save(model, "model.onnx")
    number = 2**53 + 1
    for name, content in (("a.csv", f"x\n{number}\n"), ("a.jsonl", f'{{"x": {number}}}\n')):
        Path(name).write_text(content)
        assert cli("predict", "model.onnx", name).out == f"prediction\n{-number}\n"


@pytest.mark.parametrize("table", ["rows.csv", "rows.jsonl", "rows.parquet"])
def test_a_column_of_offsets(cli, table):
    x, y = numbers(gaps=0)
    offsets = np.log(np.linspace(0.1, 1, len(x)))
    model = xgboost.XGBRegressor(objective="count:poisson", n_estimators=4, n_jobs=1)
    model.fit(x, np.exp(y / 3), base_margin=offsets).save_model("claims.ubj")
    frame = pd.DataFrame(x, columns=list("abcd")).assign(exposure=offsets)
    frame.to_csv("rows.csv", index=False)
    frame.to_json("rows.jsonl", orient="records", lines=True)
    frame.to_parquet("rows.parquet")
    scores = pd.read_csv(
        io.StringIO(cli("predict", "claims.ubj", table, "--offset", "exposure").out)
    )
    assert list(scores) == ["prediction"]
    np.testing.assert_allclose(scores.prediction, model.predict(x, base_margin=offsets), 1e-5)
    frame.assign(exposure=frame.exposure.mask(frame.index == 2)).to_csv("gap.csv", index=False)
    refused = cli("predict", "claims.ubj", "gap.csv", "--offset", "exposure", "-o", "out.csv")
    refused.assert_refused("line 4, column 'exposure': its offset is missing")


@pytest.mark.parametrize("form", ["csv", "jsonl"])
def test_text_gets_the_dtypes_of_the_training(cli, form):
    x = np.random.default_rng(0).integers(30, size=(300, 2)).astype("f4") * np.float32(0.1)
    frame = pd.DataFrame(x, columns=["a", "b"])
    pipeline = make_pipeline(StandardScaler(), xgboost.XGBRegressor(**SMALL))
    expected = pipeline.fit(frame, np.sin(5 * x).sum(axis=1)).predict(frame)
    assert (expected != pipeline.predict(frame.astype(float))).any()
    onnx.save(ortcy.convert(pipeline, frame), "model.onnx")
    lines = "\n".join(map(json.dumps, frame.to_dict("records")))
    Path(f"rows.{form}").write_text(frame.to_csv(index=False) if form == "csv" else lines)
    scores = table_in(cli("predict", "model.onnx", f"rows.{form}"))
    np.testing.assert_allclose(scores.prediction, expected, rtol=1e-6)


def test_categories_that_were_float32(cli):
    frame = pd.DataFrame({"dose": np.float32([0.1, 0.2, 3])})
    model = make_pipeline(OneHotEncoder(handle_unknown="ignore"), LinearRegression())
    ortcy.Predictor(model.fit(frame, [1, 2, 4])).save("doses.onnx")
    frame.to_csv("rows.csv", index=False)
    scores = table_in(cli("predict", "doses.onnx", "rows.csv"))
    np.testing.assert_allclose(scores.prediction, model.predict(frame))


def with_flags(rows):
    is_north = rows["city"].isin(["Oslo", "New York"])
    return pd.DataFrame({"north": is_north * 1.0, "month": rows["day"].dt.month})


def test_spaces_around_dates_and_text_that_own_code_compares(cli):
    days = pd.to_datetime(["2024-01-31", "2024-05-01", "2024-09-09"])
    rows = pd.DataFrame({"id": [1, 2, 3], "city": ["Oslo", "Lima", "New York"], "day": days})
    model = make_pipeline(FunctionTransformer(with_flags), LinearRegression()).fit(rows, [1, 5, 2])
    ortcy.Predictor(model, sample=rows).save("own.onnx")
    plain = rows.to_csv(index=False)
    for text in (plain.replace(",", ", "), plain.replace(" ", "\N{NO-BREAK SPACE}")):
        Path("rows.csv").write_text(text, encoding="utf-8")
        scores = table_in(cli("predict", "own.onnx", "rows.csv"))
        np.testing.assert_allclose(scores.prediction, model.predict(rows))
