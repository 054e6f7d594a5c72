"""Dates are read, and taken apart, as pandas does it."""

import datetime
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from stock import stock_session

import ortcy
from ortcy._importers.dates import TESTS, Calendar
from ortcy._inputs.dates import DateReader
from ortcy._ir.description import ISO_FORMATS

pytestmark = pytest.mark.filterwarnings("ignore:.*is deprecated")  # as dayofweek is
RNG = np.random.default_rng(0)
DAYS = pd.Series(pd.date_range("1685-01-01", "2254-12-31")).dt.as_unit("us")
MOMENTS = DAYS + RNG.integers(0, 86400 * 10**6, len(DAYS)).astype("m8[us]")


def test_every_day_of_six_centuries_has_the_parts_that_pandas_gives():
    calendar = Calendar(DateReader("any").many(MOMENTS.to_numpy()))
    parts = "year month day quarter dayofweek dayofyear days_in_month hour minute second"
    for name in (*parts.split(), "microsecond"):
        np.testing.assert_array_equal(getattr(calendar, name), getattr(MOMENTS.dt, name), name)
    for name, test in TESTS.items():
        np.testing.assert_array_equal(test(calendar), getattr(MOMENTS.dt, name), name)
    iso = MOMENTS.dt.isocalendar().astype(int)
    np.testing.assert_array_equal([calendar.iso_year, calendar.iso_week], [iso.year, iso.week])


@pytest.mark.parametrize("spelling", ISO_FORMATS)
def test_iso_text_is_read_as_pandas_reads_it(spelling):
    texts = MOMENTS[::211].dt.strftime(spelling).to_numpy(object)
    expected = pd.to_datetime(texts).as_unit("us").asi8
    for accepted in ("any", "uniform", spelling):
        np.testing.assert_array_equal(DateReader(accepted).many(texts), expected)


@pytest.mark.parametrize(
    "value",
    [
        *("2023-02-29", "2024-13-01", "2024-01-01 24:00", "2024-01-01T10:00:60", "01/02/2024"),
        *("2024-01-01T10:00:00Z", "2024-01-01T10:00:00+02:00", "2024-01-01 10:00:00.000000001"),
        *("9999-12-31", "２０２４-01-01", "today", 20240101, np.datetime64("3000-01-01")),  # noqa: RUF001
        pd.Timestamp("2024-01-01", tz="UTC"),
        pd.Timestamp("2024-01-01 10:00:00.000000001"),
        np.datetime64("2024-01-01T10:00:00.000000001"),
    ],
    ids=repr,
)
def test_what_is_uncertain_is_refused(value):
    with pytest.raises(ValueError, match="it holds"):
        DateReader("any").one(value)


EVENTS = pd.DataFrame({"at": MOMENTS[110_000:110_400:40].dt.floor("s"), "size": np.arange(10.0)})
EVENTS.loc[EVENTS.index[3], "at"] = pd.NaT
AS_TEXT = EVENTS.assign(at=EVENTS["at"].dt.strftime("%Y-%m-%dT%H:%M:%S"))


def parts(X):
    return X.assign(at=(X["at"].dt.day * 24 + X["at"].dt.hour).fillna(-1))


def parsed_parts(X):
    return parts(X.assign(at=pd.to_datetime(X["at"], errors="coerce")))


def fitted(function):
    return make_pipeline(FunctionTransformer(function), Ridge()).fit(EVENTS, np.arange(10) % 3)


def test_dates_come_in_any_container(asked):
    polars, pyarrow = pytest.importorskip("polars"), pytest.importorskip("pyarrow")
    model = fitted(parts)
    expected = model.predict(EVENTS)
    forms = [EVENTS.astype({"at": f"M8[{unit}]"}) for unit in ("s", "ns")]
    forms += [AS_TEXT, polars.from_pandas(EVENTS), pyarrow.table(EVENTS), dict(EVENTS.items())]
    forms += [x.astype(object).where(x.notna(), None).to_dict("records") for x in (EVENTS, AS_TEXT)]
    stored = ortcy.Predictor(ortcy.convert(model, EVENTS).SerializeToString())
    for predictor in (ortcy.Predictor(model, allow_python=False), stored):
        for data in forms:
            np.testing.assert_allclose(predictor.predict(data), expected)
        for day in (datetime.date(2024, 2, 29), np.datetime64("2024-02-29"), "2024-02-29"):
            row = pd.DataFrame({"at": [pd.Timestamp(day)], "size": 1.0})
            np.testing.assert_allclose(
                predictor.predict({"at": day, "size": 1}), model.predict(row)
            )
    assert not asked
    zoned = EVENTS.assign(at=EVENTS["at"].dt.tz_localize("Asia/Tokyo"))
    for data in (zoned, polars.from_pandas(zoned), pyarrow.table(zoned)):
        with pytest.raises(ortcy.InputError, match="time zone"):
            stored.predict(data)


@pytest.mark.parametrize(
    "texts",
    [
        ["2024-01-31", "2024-02-01 10:00"],  # pandas takes the format of the first for all
        ["2024-01-31 10:00", "2024-02-01T10:00"],
        ["13/01/2024", "02/01/2024"],
        ["2024-01-31T23:00:00+02:00", "2024-02-01T10:00:00+02:00"],
        ["2024-01-31", "2024-02-30"],
    ],
)
@pytest.mark.filterwarnings("ignore:Parsing dates")
def test_the_library_reads_what_is_uncertain(texts):
    model = fitted(parsed_parts)
    predictor, rows = ortcy.Predictor(model), pd.DataFrame({"at": texts, "size": 1.0})
    np.testing.assert_allclose(predictor.predict(AS_TEXT), model.predict(AS_TEXT))
    for data in (rows, rows.to_dict("records")):
        np.testing.assert_allclose(predictor.predict(data), model.predict(rows))


@pytest.mark.parametrize("name", ["events.csv", "events.jsonl", "events.parquet"])
def test_files_hold_dates(name, tmp_path):
    pytest.importorskip("pyarrow")
    model, path = fitted(parts), tmp_path / name
    ortcy.Predictor(model, sample=EVENTS).save(tmp_path / "model.onnx")
    if name.endswith("jsonl"):
        EVENTS.to_json(path, orient="records", lines=True, date_format="iso")
    else:
        getattr(EVENTS, f"to_{path.suffix[1:]}")(path, index=False)
    command = [sys.executable, "-m", "ortcy", "predict", "model.onnx", name, "-o", "out.csv"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    answers = pd.read_csv(tmp_path / "out.csv").iloc[:, 0]
    np.testing.assert_allclose(answers, model.predict(EVENTS), atol=1e-6)


def test_plain_onnxruntime_takes_microseconds():
    model = fitted(parts)
    session = stock_session(ortcy.convert(model, EVENTS))
    counts = (EVENTS["at"] - pd.Timestamp(0)) / pd.Timedelta(microseconds=1)
    feeds = {"at": counts.to_numpy()[:, None], "size": EVENTS[["size"]].to_numpy()}
    np.testing.assert_allclose(session.run(None, feeds)[0], model.predict(EVENTS))
