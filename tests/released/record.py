"""Records what this release stores.

    PYTHONPATH=tests python tests/released/record.py FOLDER [NAME ...]

Name the cases whose stored form is new in the release; without names, all are recorded. The
expected outputs are onnxruntime's, from the original models.
"""

import json
import pickle
import sys
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import outside
import pandas as pd
import pipeline_models
from built_programs import instructions_case, neighbors_model, sparse_case, symmetric_case
from catboost import CatBoostRegressor
from lightgbm import LGBMClassifier
from network_models import CATEGORIES, Nodes, feeds_for
from onnx import TensorProto, helper
from random_graphs import RandomGraph
from released_operators import TOTAL, Cumulative, scale
from skl2onnx import to_onnx
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import HashingVectorizer, TfidfVectorizer
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    OneHotEncoder,
    PowerTransformer,
    QuantileTransformer,
    StandardScaler,
)
from sklearn.svm import SVC
from sklearn_data import people
from stock import stock_session
from text_models import (
    ODD_TEXTS,
    column,
    export,
    model_of,
    node,
    pool_attributes,
    random_texts,
    with_installed_locale,
)
from tree_models import load_case, random_forest, rewritten
from xgboost import XGBRegressor

import ortcy
from ortcy._compile.network import compile_network

FLOAT, DOUBLE = TensorProto.FLOAT, TensorProto.DOUBLE
INT64, STRING = TensorProto.INT64, TensorProto.STRING
# Between them: every decision, both kinds of set, shared leaves, and doubles.
TREES = [
    *("hand_ml3_binary_grid", "hand_ml5_member_large", "hand_ml5_member_small"),
    *("sk_isolation_forest", "sk_rf_one_class", "sk_rf_reg_double", "xgb_softprob"),
    *("sk_rf_strings_zipmap", "xgb_softprob_two", "lgb_single_leaf_binary"),
]
PICKLED = [
    *("sk_rf_strings_zipmap", "xgb_softprob", "texts_product", "lgb_single_leaf_binary"),
    "one_hot_forest",
]
TEXTS = column(random_texts(6, seed=1) + ODD_TEXTS)
rng = np.random.default_rng(0)


def tree_cases():
    for name in TREES:
        yield name, *load_case(name)[:2]


def forest_on(rows, labels):
    prefix = "class" if labels else "target"
    forest = random_forest(
        rng, lambda: enumerate(rng.random(3)), trees=3, depth=3, columns=6, prefix=prefix
    )
    op_type, outputs = ("Classifier", "label Y") if labels else ("Regressor", "Y")
    attributes = forest | (labels or {"n_targets": 3})
    return node(f"TreeEnsemble{op_type}", rows, outputs, "ai.onnx.ml", **attributes)


def token_cases():
    pool = pool_attributes([(0,), (1,), (2,), (3,), (0, 1), (2, 2)], max_skip_count=1)
    count = node("TfIdfVectorizer", "X", "counts", **pool)
    join = node("Concat", "counts extra", "joined", axis=1)
    widen = node("Cast", "counts", "wide", to=DOUBLE)
    join_wide = node("Concat", "wide extra", "joined", axis=1)
    narrow = node("Cast", "joined", "narrow", to=FLOAT)
    product = node("MatMul", "joined w", "Y")
    steps = [
        node("Mul", "counts scale", "a"),
        node("Div", "a scale2", "b"),
        node("Normalizer", "b", "c", norm="L1"),
        node("ArrayFeatureExtractor", "c kept", "d"),
        node("Binarizer", "d", "Y", "ai.onnx.ml", threshold=0.1),
    ]
    integers, strings = {"classlabels_int64s": [7, 8, 9]}, {"classlabels_strings": list("abc")}
    graphs = {
        "tokens_steps": (steps, None, {"Y": FLOAT}),
        "tokens_product": ([node("MatMul", "counts w6", "Y")], None, {"Y": FLOAT}),
        "tokens_regressor": ([forest_on("counts", {})], None, {"Y": FLOAT}),
        "tokens_strings": ([forest_on("counts", strings)], None, {"label": STRING, "Y": FLOAT}),
        "join_product": ([join, product], FLOAT, {"Y": FLOAT}),
        "join_dense": ([join], FLOAT, {"joined": FLOAT}),
        "join_trees": ([join, forest_on("joined", integers)], FLOAT, {"label": INT64, "Y": FLOAT}),
        "double_product": ([widen, join_wide, product], DOUBLE, {"Y": DOUBLE}),
        "double_dense": ([widen, join_wide], DOUBLE, {"joined": DOUBLE}),
        "double_trees": ([widen, join_wide, forest_on("joined", {})], DOUBLE, {"Y": FLOAT}),
        "double_cast": ([widen, join_wide, narrow], DOUBLE, {"narrow": FLOAT}),
    }
    for name, (nodes, extra, outputs) in graphs.items():
        inputs, feeds = {"X": (INT64, [None, None])}, {"X": rng.integers(5, size=(20, 9))}
        real = helper.tensor_dtype_to_np_dtype(extra or FLOAT)
        if extra:
            inputs["extra"], feeds["extra"] = (extra, [None, 2]), rng.random((20, 2)).astype(real)
        shapes = {"w": (8, 3), "w6": (6, 3), "scale": (6,), "scale2": (6,)}
        constants = {key: (rng.random(shape) + 0.5).astype(real) for key, shape in shapes.items()}
        constants["kept"] = np.array([0, 2, 4])
        used = {
            key: value for key, value in constants.items() if any(key in n.input for n in nodes)
        }
        yield name, model_of([count, *nodes], inputs, outputs, **used), feeds


def text_cases():
    texts, classes = random_texts(12), np.arange(12) % 3
    words = {"token_pattern": r"[a-zA-Z0-9_]+", "ngram_range": (1, 2), "max_features": 60}
    dense = TfidfVectorizer(**words, binary=True, stop_words=["the"]).fit(texts)
    yield "texts_dense", export(dense), {"X": TEXTS[:8]}
    linear = make_pipeline(TfidfVectorizer(**words, sublinear_tf=True), LogisticRegression())
    yield "texts_product", export(linear.fit(texts, classes), {"zipmap": False}), {"X": TEXTS}

    splitting = {"mark": 0, "mincharnum": 1, "pad_value": "#", "separators": [""]}
    pool = pool_attributes([*zip("aéthec"), ("t", "h")], mode="TFIDF", weights=[0.3] * 7)
    nodes = [
        node("Tokenizer", "X", "tokens", **splitting),
        node("TfIdfVectorizer", "tokens", "counts", **pool),
        forest_on("counts", {}),
    ]
    yield "texts_characters", model_of(nodes, {"X": (STRING, [None])}), {"X": TEXTS[:6, 0]}
    nodes = [node("StringNormalizer", "X", "Y", case_change_action="UPPER", stopwords=["The"])]
    model = model_of(nodes, {"X": (STRING, [None])}, {"Y": STRING})
    yield "normalizer", model, {"X": TEXTS[:, 0]}


def program_cases():
    """Between them: every instruction, every function, and every kind of column."""
    for name in ("one_hot_forest", "one_hot_mlp"):
        yield name, *pipeline_models.on_frame(name)
    for name in ("ada_median", "binary_mlp", "gaussian_nb", "isolation", "max_abs", "robust"):
        yield name, *pipeline_models.on_matrix(name)
    yield "kmeans_double", *pipeline_models.on_matrix("kmeans", "float64")
    graph = RandomGraph(121, length=40)
    yield "random_graph", graph.model()[0], graph.feeds(24)


def sample_cases():
    x = rng.normal(size=(64, 3)).astype(np.float32)
    machine = SVC(kernel="poly", probability=True, random_state=0)
    for name, estimator in (("svc", machine), ("knn", KNeighborsClassifier(3))):
        estimator.fit(x[24:], np.arange(40) % 3)
        yield name, to_onnx(estimator, x, options={"zipmap": False}, target_opset=18), {"X": x[:24]}


def converted_cases():
    """Between them: both hashes, each form of Documents, switches, and notes for loading."""
    frame, y = people(120)
    texts, quiet = np.array(random_texts(120), object), {"verbose": 0, "allow_writing_files": False}
    coded = frame.fillna({"city": "none"})
    catboost = CatBoostRegressor(iterations=6, depth=3, max_ctr_complexity=2, **quiet)
    yield "catboost", catboost.fit(coded, y, cat_features=["city", "plan"]), coded
    typed = frame.astype({"city": "category", "plan": "category"})
    yield "lightgbm", LGBMClassifier(n_estimators=3, verbose=-1).fit(typed, y > 3), typed
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), ["age", "debt"]),
        (OneHotEncoder(), ["city"]),
    )
    forest = RandomForestRegressor(2, max_depth=4, random_state=0)
    yield "columns", make_pipeline(columns, forest).fit(frame, y), frame
    records = [row.dropna().to_dict() for _, row in frame.iterrows()]  # some lack a key
    yield "records", make_pipeline(DictVectorizer(), clone(forest)).fit(records, y), records
    words = TfidfVectorizer(max_features=40, lowercase=False, ngram_range=(1, 2))
    yield "words", make_pipeline(words, LogisticRegression()).fit(texts, y > 3), texts
    hashing = HashingVectorizer(n_features=32, analyzer="char_wb", lowercase=False)
    yield "hashing", make_pipeline(hashing, clone(forest)).fit(texts, y), texts
    numbers = frame[["age", "debt", "score"]].abs().fillna(1)
    steps = PowerTransformer(), QuantileTransformer(n_quantiles=9), StandardScaler()
    yield "functions", make_pipeline(*steps, SVC()).fit(numbers, y > 3), numbers
    yield "neighbors", *neighbors_model()
    gaps = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 3)), columns=["a", "b", "c"])
    gaps = gaps.mask(gaps > 1)
    imputed = make_pipeline(KNNImputer(), LogisticRegression())
    yield "donors", imputed.fit(gaps, gaps.a > 0), gaps
    boosted = make_pipeline(DictVectorizer(), XGBRegressor(n_estimators=3, max_depth=3))
    yield "absent_numbers", boosted.fit(records, y), records


def record_converted(folder, name, estimator, data):
    """The expected answers are the library's."""
    folder /= "converted"
    folder.mkdir(exist_ok=True)
    rows, model = data[:24], ortcy.convert(estimator)
    given = (
        json.loads(rows.to_json(orient="records", double_precision=15))
        if hasattr(rows, "iloc")
        else list(rows)
    )
    method = "predict_proba" if hasattr(estimator, "predict_proba") else "predict"
    answers = {
        "rows": given,
        "method": method,
        "expected": getattr(estimator, method)(rows).tolist(),
    }
    if isinstance(estimator, LGBMClassifier):
        answers["contributions"] = estimator.predict(rows, pred_contrib=True).tolist()
    (folder / f"{name}.json").write_text(json.dumps(answers))
    onnx.save(model, folder / f"{name}.onnx")
    onnx.save(ortcy.accelerate(model), folder / f"{name}.accelerated.onnx")
    predictor = ortcy.Predictor(estimator, intra_op_num_threads=1)
    (folder / f"{name}.pickle").write_bytes(pickle.dumps(predictor, protocol=4))


def record_saved(folder, name, estimator, data):
    """A Predictor's own file, with LightGBM's answers."""
    folder /= "saved"
    folder.mkdir(exist_ok=True)
    rows = data[:24]
    answers = {
        "rows": json.loads(rows.to_json(orient="records", double_precision=15)),
        "predict_proba": estimator.predict_proba(rows).tolist(),
        "contributions": estimator.predict(rows, pred_contrib=True).tolist(),
        "apply": estimator.predict(rows, pred_leaf=True).tolist(),
    }
    (folder / f"{name}.json").write_text(json.dumps(answers))
    ortcy.Predictor(estimator).save(folder / f"{name}.onnx")


def record_calibrated(folder):
    """A saved wrapper, whose members are the folds of a calibration."""
    rows = np.random.default_rng(0).normal(size=(90, 3)).round(2)
    booster = LGBMClassifier(n_estimators=2, min_child_samples=9, verbose=-1)
    model = CalibratedClassifierCV(booster, cv=2).fit(rows, rows[:, 0] + rows[:, 1] > 0)
    folds, rows = [fold.estimator for fold in model.calibrated_classifiers_], rows[:8]
    answers = {
        "rows": rows.tolist(),
        "predict_proba": model.predict_proba(rows).tolist(),
        "contributions": np.mean([x.predict(rows, pred_contrib=True) for x in folds], 0).tolist(),
    }
    (folder / "saved/calibrated.json").write_text(json.dumps(answers))
    ortcy.Predictor(model).save(folder / "saved/calibrated.onnx")


def record_dates(folder):
    """A saved model that reads one column of ISO text both as dates and as categories."""

    def with_parts(X):
        days = pd.to_datetime(X["day"])
        return X.assign(weekday=days.dt.weekday, month=days.dt.month)

    frame = pd.DataFrame({"day": pd.date_range("2024-01-20", periods=20).strftime("%Y-%m-%d")})
    encoder = OneHotEncoder(handle_unknown="ignore"), ["day"]
    columns = make_column_transformer(encoder, remainder="passthrough")
    model = make_pipeline(FunctionTransformer(with_parts), columns, LogisticRegression())
    model.fit(frame[:12], np.arange(12) % 7 > 3)
    answers = {
        "rows": frame.to_dict("records"),
        "predict_proba": model.predict_proba(frame).tolist(),
    }
    (folder / "saved/dates.json").write_text(json.dumps(answers))
    ortcy.Predictor(model, sample=frame).save(folder / "saved/dates.onnx")


def record_in_python(folder):
    """A pickled Predictor of an object that only Python can run."""
    rows, predictor = [[3.0, 1.0], [2.0, 5.0]], ortcy.Predictor(Cumulative(2.0))
    answers = {"rows": rows, "method": "predict", "expected": [8.0, 22.0]}
    (folder / "converted/in_python.json").write_text(json.dumps(answers))
    (folder / "converted/in_python.pickle").write_bytes(pickle.dumps(predictor, protocol=4))


def as_stored(value):
    """No pickles inside the archives: ZipMap's rows become a matrix, and objects become text."""
    array = np.array([list(row.values()) for row in value]) if isinstance(value, list) else value
    return array.astype(str) if array.dtype == object else array


def record(folder, name, model, feeds):
    # numpy's own text type drops a final NUL, so the runs see the texts as they are stored.
    feeds = {key: as_stored(value)[:24] for key, value in feeds.items()}
    given = {key: x.astype(object) if x.dtype.kind == "U" else x for key, x in feeds.items()}
    outputs = stock_session(with_installed_locale(model)).run(None, given)
    np.savez_compressed(
        folder / f"{name}.npz",
        **{f"input_{key}": value for key, value in feeds.items()},
        **{f"output_{i}": as_stored(value) for i, value in enumerate(outputs)},
    )
    onnx.save(rewritten(model), folder / f"{name}.onnx")
    if name in PICKLED:
        session = ortcy.OrtSession(model, intra_op_num_threads=1)
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(session, protocol=4))


def record_operators(folder):
    """A session with users' operators. numpy gives the expected outputs."""
    model = outside.model("""g (float[N] x) => (float[N] y) {
        scaled = my.ops.Scale <factor = 3.0> (x)
        y = my.ops.Total (scaled, x, x)
    }""")
    x = np.arange(4, dtype=np.float32)
    session = ortcy.OrtSession(model, custom_ops=[scale, TOTAL], intra_op_num_threads=1)
    np.savez_compressed(folder / "custom_operators.npz", input_x=x, output_0=5 * x)
    (folder / "custom_operators.pickle").write_bytes(pickle.dumps(session, protocol=4))


def record_program(folder, name, make):
    """A row program that no ONNX model stands behind, with an independent answer."""
    model, feeds, expected = make()
    feeds = {f"input_{key}": as_stored(value) for key, value in feeds.items()}
    np.savez_compressed(folder / f"{name}.npz", **feeds, output_0=expected)
    onnx.save(model, folder / f"{name}.onnx")


def record_network(folder):
    """Embeddings, erf, tied products, and rows on another axis; as a program and as a session."""
    net = Nodes()
    x = net.Gelu(net.Gather(net.weights(CATEGORIES, 3), "ids"))
    sequence, state = net.recurrent("GRU", x, 3, 4, "state")
    inputs = {"ids": (INT64, [2, "N"]), "state": (FLOAT, [1, "N", 4])}
    model = net.to_model(inputs, [sequence, state])
    feeds = feeds_for(model, 3)
    arrays = {f"output_{i}": x for i, x in enumerate(stock_session(model).run(None, feeds))}
    np.savez_compressed(
        folder / "network.npz", **{f"input_{k}": x for k, x in feeds.items()}, **arrays
    )
    (folder / "network.onnx").write_bytes(compile_network(model).serialized())
    session = ortcy.OrtSession(model, intra_op_num_threads=1)
    (folder / "network.pickle").write_bytes(pickle.dumps(session, protocol=4))


def record_objects(folder):
    """What a session hands out, and a worker may send back."""
    session = ortcy.OrtSession(load_case("xgb_softprob")[0])
    objects = [session.explain(), session.get_inputs(), session.get_modelmeta()]
    objects += [ortcy.InputError("an input"), ortcy.RunTimeout("a run")]
    (folder / "objects.pkl").write_bytes(pickle.dumps(objects, protocol=4))


if __name__ == "__main__":
    target, names = Path(sys.argv[1]), sys.argv[2:]
    target.mkdir(exist_ok=bool(names))
    cases = (*tree_cases(), *token_cases(), *text_cases(), *program_cases(), *sample_cases())
    recorders = {case[0]: partial(record, target, *case) for case in cases}
    recorders |= {case[0]: partial(record_converted, target, *case) for case in converted_cases()}
    recorders["custom_operators"] = partial(record_operators, target)
    programs = {"instructions": instructions_case, "sparse_values": sparse_case}
    for name, make in (programs | {"symmetric": symmetric_case}).items():
        recorders[name] = partial(record_program, target, name, make)
    booster = next(case[1:] for case in converted_cases() if case[0] == "lightgbm")
    recorders["booster"] = partial(record_saved, target, "booster", *booster)
    recorders["calibrated"] = partial(record_calibrated, target)
    recorders["dates"] = partial(record_dates, target)
    recorders["in_python"] = partial(record_in_python, target)
    recorders["network"] = partial(record_network, target)
    recorders["objects"] = partial(record_objects, target)
    for name in names or recorders:
        if any(target.rglob(f"{name}.*")):
            sys.exit(f"{name} is already recorded in {target}, and records never change")
        recorders[name]()
