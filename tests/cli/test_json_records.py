"""`ortcy predict` on JSON Lines and on arrays of records."""

import json

import pandas as pd
import pytest
from cli_data import CSV, ROWS, assert_scores, table_in, with_line

LINES = ROWS.to_json(orient="records", lines=True)
ARRAY = ROWS.to_json(orient="records")


def test_json_records_that_differ(predict):
    lines = [
        '{"id": 1.10, "age": 1, "city": "Oslo", "net_income": 5, "shop": 7, "visits": true}',
        '{"visits": 1, "AGE": "1", "city": "Oslo", "net income": 5e0, "shop": 7, "id": [1, "a"]}',
        "",
        '{"id": "null", "age": null, "city": null, "net income": NaN, "shop": null, "visits": 1}',
        '{"visits": 1, "other": {}}',
    ]
    done = predict("\n".join(lines), "--keep=id", "--to=jsonl", name="rows.jsonl")
    records = list(map(json.loads, done.out.splitlines()))
    assert [record.pop("id") for record in records] == [1.1, [1, "a"], "null", None]
    assert done.out.startswith('{"id":1.10,')
    assert records[0] == records[1] != records[2] == records[3]
    for line, phrase in (('{"age": [1]}', "line 6, column 'age'"), ('{"age": 1', "line 6: ")):
        predict("\n".join([*lines, line]), name="rows.jsonl").assert_refused(phrase)


AS_SAVED = {
    "lines": LINES,
    "CRLF and a byte-order mark": "\ufeff" + LINES.replace("\n", "\r\n"),
    "UTF-16": LINES.encode("utf-16"),
    "array": ARRAY,
    "indented array": ROWS.to_json(orient="records", indent=2),
    "indented objects": "\n".join(json.dumps(x, indent=1) for x in json.loads(ARRAY)),
    "NaN": "\n".join(map(json.dumps, ROWS.to_dict("records"))),
    "accents in an array": ROWS.assign(note="é" * 50).to_json(orient="records", force_ascii=False),
    "brackets in text": ROWS.assign(note='}], [{"age": null').to_json(orient="records"),
    "a key respelt later": LINES[:3000] + LINES[3000:].replace('"age"', '"Age"'),
}


@pytest.mark.parametrize("name", AS_SAVED)
def test_json_as_programs_save_it(predict, estimator, small_batches, name):
    done = predict(AS_SAVED[name], "--keep=id", name="rows.json")
    assert_scores(table_in(done), estimator)
    assert not done.err


@pytest.mark.parametrize("is_array", [False, True])
def test_absent_keys_are_counted(predict, estimator, small_batches, is_array):
    records = json.loads(ARRAY)
    for record in records[40:]:
        record["years"] = record.pop("age")
    content = json.dumps(records) if is_array else "\n".join(map(json.dumps, records))
    done = predict(content, "--keep=id", name="rows.json")
    assert "20 rows lacked the key 'age'" in done.err
    assert_scores(table_in(done), estimator, ROWS.assign(age=ROWS.age[:40]))


@pytest.mark.parametrize("value", ["12345678901234567", "1.10", "true", '"2024-01-02"', "null"])
def test_kept_values_keep_their_spelling(predict, small_batches, value):
    content = LINES.replace('{"id"', f'{{"key":{value},"id"')
    lines = predict(content, "--keep=key", "--to=jsonl", name="rows.jsonl").out.splitlines()
    assert [line.split(",")[0] for line in lines] == [f'{{"key":{value}'] * 60


@pytest.mark.parametrize(
    ("content", "phrase"),
    [
        (ARRAY[:-1], "not closed"),
        (ARRAY[:-9], "line 1"),
        (LINES[:-9], "line 60"),
        (with_line(LINES, 30, "null"), "line 30"),
        (with_line(LINES, 30, '{"age": "old"}'), "line 30, column 'age'"),
        (with_line(LINES, 30, '{"city": "Zürich"}').encode("cp1252"), "line 30: it is not UTF-8"),
        (ROWS.to_json(), "columns in place of rows"),
        (ROWS.to_json(orient="values"), "an object for each row"),
    ],
    ids=lambda value: value if len(value) < 30 else "",
)
def test_damaged_json_is_refused(predict, small_batches, content, phrase):
    predict(content, "-o", "out.csv", name="rows.json").assert_refused(phrase)


def test_an_array_is_written(predict, estimator, small_batches):
    assert_scores(pd.DataFrame(predict(CSV, "--keep=id", "--to=json").json), estimator)
    assert predict(CSV.splitlines()[0], "--to=json").json == []
