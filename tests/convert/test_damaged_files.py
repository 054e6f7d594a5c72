"""A booster's file, however damaged, gives a model that runs or a ModelError.

FUZZ_ROUNDS raises the number of damaged copies of each file.
"""

import contextlib
import gzip
import json
import os
import pickle
import random
import re
import sys
import tempfile
from pathlib import Path

import catboost
import lightgbm as lgb
import numpy as np
import pytest
import xgboost as xgb
from booster_data import classes, customers
from outside import call

import ortcy

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 150))
FRAME, Y = customers(120)
NUMBERS = [b"-1", b"0", b"1", b"3", b"2147483647", b"99999999999999999999", b"1e400", b"-0.5", b""]
NUMBERS += [b"nan", b"NaN", b"null", b"[]", b"{}", b'"x"', b"true"]


def xgboost_file(form):
    estimator = xgb.XGBClassifier(n_estimators=1, max_depth=2, enable_categorical=True, n_jobs=1)
    return bytes(estimator.fit(FRAME, classes(Y, 3)).get_booster().save_raw(form))


def lightgbm_file(**options):
    small = {"n_estimators": 2, "num_leaves": 4, "min_child_samples": 3, "min_data_per_group": 3}
    estimator = lgb.LGBMRegressor(**small, **options, n_jobs=1, verbose=-1).fit(FRAME, Y)
    text = estimator.booster_.model_to_string()
    return re.sub(r"\[(?!categorical_f)\w+: .*\]\n", "", text).encode()


def catboost_file(form="json", **options):
    small = {"iterations": 3, "depth": 3, "max_ctr_complexity": 2, "one_hot_max_size": 5}
    quiet = {"thread_count": 1, "verbose": 0, "allow_writing_files": False}
    estimator = catboost.CatBoostRegressor(**small, **quiet, **options)
    estimator.fit(FRAME.assign(city=FRAME.city.cat.codes), Y, cat_features=["city", "shop"])
    for key in list(estimator.get_metadata()):  # which would take most of the damage
        del estimator.get_metadata()[key]
    with tempfile.TemporaryDirectory() as folder:
        estimator.save_model(f"{folder}/model", form)
        content = Path(folder, "model").read_bytes()
    return content if form == "cbm" else json.dumps(json.loads(content)).encode()


def old_file(release, name):
    return np.load(Path(__file__).parent / "old_releases" / f"{release}.npz")[name].tobytes()


FILES = {
    "catboost": catboost_file,
    "catboost_nested": lambda: catboost_file(grow_policy="Depthwise"),
    "catboost_cbm": lambda: catboost_file("cbm"),
    "catboost_nested_cbm": lambda: catboost_file("cbm", grow_policy="Depthwise"),
    "old_binary": lambda: old_file("xgboost-1.2.1", "dart.bin"),
    "old_text": lambda: old_file("lightgbm-2.0.4", "binary.txt"),
    "json": lambda: xgboost_file("json"),
    "ubj": lambda: xgboost_file("ubj"),
    "text": lightgbm_file,
    "linear": lambda: lightgbm_file(linear_tree=True),
}


def damage(content, rng):
    start = rng.randrange(len(content))
    end = start + rng.choice([1, 1, 4, 40])
    number = rng.choice(list(re.finditer(rb"-?\d[\d.eE+-]*", content)))
    if b"\0" in content and rng.random() < 0.6:  # a length, an index or an offset of a binary file
        word = rng.choice([0, 1, 2, 31, 2**16, 2**24 - 1, 2**31 - 1, 2**31, 2**32 - 1])
        return content[: start & ~3] + word.to_bytes(4, "little") + content[(start & ~3) + 4 :]
    return rng.choice(
        [
            content[:start],
            content[:start] + content[end:],
            content[:end] + content[start:],
            content[:start] + rng.randbytes(1) + content[start + 1 :],
            content[:start] + rng.choice([b"\xff", b"\x7f", b"\0"]) + content[start + 1 :],
            *[content[: number.start()] + rng.choice(NUMBERS) + content[number.end() :]] * 4,
        ]
    )


@pytest.mark.parametrize("name", FILES)
def test_damaged_copies(name):
    content, rng, refused = FILES[name](), random.Random(0), 0
    rows = FRAME.dropna() if "catboost" in name else FRAME
    rows = np.eye(3) if name.startswith("old") else rows
    for _ in range(ROUNDS):
        try:
            predictor = ortcy.Predictor(damage(content, rng), intra_op_num_threads=1)
        except ortcy.ModelError:
            refused += 1
            continue
        with contextlib.suppress(ortcy.InputError):
            assert len(predictor.predict(rows)) == len(rows)
    assert ROUNDS / 5 < refused < ROUNDS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"PK\x03\x04", "skops.io.load"),
        (gzip.compress(b"tree\n"), "compressed"),
        (b"version https://git-lfs", "git lfs pull"),
        (b"something", "not a model"),
        (b'{"a": 1}', "not what XGBoost's or CatBoost's save_model writes"),
        (b'{"a":' * 100_000, "damaged"),
        (b"{L" + b"\x7f" * 8, "beyond the file's end"),
        (b"{i\x01a" + b"[" * 100_000, "nested too deeply"),
        ('{"learner": 1}'.encode("utf-16"), "UTF-16"),
        (pickle.dumps(np.zeros(1)), "a pickle, which ortcy never opens"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_files(content, message):
    with pytest.raises(ortcy.ModelError, match=message):
        ortcy.convert(content)


def test_an_oversized_file_is_not_read(tmp_path):
    with open(tmp_path / "model.json", "wb") as file:
        file.write(b'{"learner":')
        file.truncate(2**31 + 1)
    with pytest.raises(ortcy.ModelError, match="over the limit of 2 GB"):
        ortcy.Predictor(tmp_path / "model.json")


@pytest.mark.parametrize("opener", [ortcy.Predictor, ortcy.convert, ortcy.OrtSession])
def test_a_folder_and_an_empty_file_are_named(opener, tmp_path):
    (tmp_path / "model.ubj").touch()
    with pytest.raises(ortcy.ModelError, match=r"is a folder.*model\.ubj"):
        opener(tmp_path)
    with pytest.raises(ortcy.ModelError, match="is empty"):
        opener(tmp_path / "model.ubj")


def test_no_booster_file_needs_onnx_or_its_library(tmp_path):
    for name in ("catboost_cbm", "ubj", "text", "old_binary"):
        (tmp_path / name).write_bytes(FILES[name]())
    script = """
import os, sys, ortcy
record = {"age": 1, "city": "Oslo", "net income": 2, "shop": 7, "visits": 3}
for name in os.listdir():
    ortcy.Predictor(name).predict([[0, 1, 2]] if name == "old_binary" else record)
assert not {"onnx", "ml_dtypes", "catboost", "lightgbm", "xgboost"} & sys.modules.keys()
"""
    call([sys.executable, "-c", script], tmp_path)
