"""`ortcy predict` on Parquet files, and on folders of them."""

from decimal import Decimal
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from cli_data import CSV, ROWS, assert_scores, table_in


def test_parquet_types(predict, estimator, cli):
    rows = ROWS.assign(when=pd.Timestamp("2024-01-02"), tags=[["a"]] * 60)
    incomes = [Decimal(f"{income:.2f}") for income in rows["net income"]]
    content = rows.assign(**{"net income": incomes}).astype({"city": object}).to_parquet()
    scores = table_in(predict(content, "--keep=when,tags,id", name="rows.parquet"))
    assert scores.when[0].startswith("2024-01-02") and scores.tags[0] == '["a"]'
    assert_scores(scores.iloc[:, 2:], estimator)
    cli("predict", "model.txt", "rows.parquet", "--keep=when,tags", "-o", "out.parquet")
    assert pq.read_table("out.parquet").select([0, 1]) == pq.read_table(
        "rows.parquet", columns=["when", "tags"]
    )
    predict(rows.assign(age=rows.when).to_parquet(), name="rows.parquet").assert_refused(
        "timestamp"
    )


@pytest.fixture
def folder(predict, cli):
    """Makes the folder `parts` from frames, and scores it."""

    def run(parts, *flags):
        Path("parts").mkdir(exist_ok=True)
        for name, frame in parts.items():
            frame.to_parquet(f"parts/{name}")
        return cli("predict", "model.txt", "parts", *flags)

    return run


def test_files_of_a_folder_may_differ_in_order_and_types(folder, estimator, small_batches):
    parts = {
        "a.snappy.parquet": ROWS[:0].astype({"id": object}),
        "b.parquet": ROWS[:20],
        "c": ROWS[20:].iloc[:, ::-1].astype({"city": object, "visits": float}),
        "_metadata": ROWS,
        ".b.parquet.crc": ROWS,
    }
    assert folder(parts, "--keep=id", "-o", "out.parquet").status == 0
    assert_scores(pd.read_parquet("out.parquet"), estimator)


def test_the_names_of_folders_are_columns(folder, estimator):
    table = pa.table(ROWS.astype({"city": object}))
    pq.write_to_dataset(table, "parts", partition_cols=["city", "shop"])
    assert_scores(table_in(folder({}, "--keep=id")).sort_values("id"), estimator)


def test_a_fault_in_a_folder_names_its_file(folder):
    folder({}).assert_refused("no Parquet files")
    folder({"a": ROWS, "b": ROWS.drop(columns="age")}).assert_refused("parts: b: ", "['age']")
    folder({"b": ROWS.assign(age=["1", "old"] * 30)}, "-o", "out.csv").assert_refused(
        "b: row 2, column 'age'"
    )
    folder({"b": ROWS}, "-o", "parts/c.parquet").assert_refused("part of parts")
    Path("parts/c").write_text(CSV)
    folder({}).assert_refused("parts: c: ")
    Path("parts/_delta_log").mkdir()
    folder({}).assert_refused("Delta")
