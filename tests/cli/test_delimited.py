"""`ortcy predict` on CSV and TSV, as people and programs save them."""

import csv
import io
import re
import unicodedata
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pytest
from cli_data import CSV, FRAME, GERMAN, ROWS, SMALL, TARGET, assert_scores, table_in, with_line


def with_incomes(pattern, marks=",.", **options):
    incomes = ROWS["net income"].map(pattern.format).str.translate(str.maketrans(",.", marks))
    return ROWS.assign(**{"net income": incomes}).to_csv(index=False, **options)


AS_SAVED = {
    "semicolons and decimal commas": GERMAN,
    "semicolons and points": ROWS.to_csv(index=False, sep=";"),
    "byte-order mark": "\ufeff" + CSV,
    "UTF-16": ROWS.to_csv(index=False, sep="\t").encode("utf-16"),
    "CRLF": CSV.replace("\n", "\r\n"),
    "CR": "Title\r\r" + CSV.replace("\n", "\r"),
    "no last line end": CSV.rstrip(),
    "words for missing": ROWS.to_csv(index=False, na_rep="#N/A"),
    "all quoted": ROWS.to_csv(index=False, quoting=csv.QUOTE_ALL),
    "empty rows": with_line(with_line(CSV, 9, "  "), 4, "") + ",,,,,\n,,\n\n",
    "title": 'Customers, "new"\n\nExported,2024,,,,\n' + CSV,
    "title of another delimiter": "sep=;\n" + GERMAN,
    "order": ROWS.iloc[:, ::-1].to_csv(index=False),
    "more columns": ROWS.assign(note='two\nlines, "quoted"').to_csv(),
    "header": ROWS.rename(columns=lambda name: f" {name.upper()} ").to_csv(index=False),
    "accents apart": unicodedata.normalize("NFD", CSV),
    "spaces": GERMAN.replace(";", "; "),
    "both marks": with_incomes("{:,.2f}"),
    "both marks, German": with_incomes("{:,.2f}", ".,", sep=";", decimal=","),
    "both marks, German, in quotes": with_incomes("{:,.2f}", ".,", decimal=","),
    "spaces between thousands": with_incomes("{:,.2f} €", "\u202f,", sep=";", decimal=","),
    "apostrophes between thousands": with_incomes("{:,.2f}", "'."),
    "dollars": with_incomes("${:,.2f}"),
    "accountants' brackets": re.sub(r"-([\d.]+)", r"($\1)", CSV),
    "minus at the end": re.sub(r"-([\d.]+)", r"\1-", CSV),
    "spare delimiters": GERMAN.replace("\n", ";;\n").replace(";;\n", "\n", 1),
    "spare delimiters in one row": CSV.replace("\n007,", ",\n007,"),
    "spare delimiters in the header": CSV.replace("\n", ",,\n", 1),
    "a space before each quote": ROWS.to_csv(index=False, quoting=csv.QUOTE_ALL).replace(
        '","', '", "'
    ),
    "accents in the header": ROWS.assign(**{"größe €": "é" * 30}).to_csv(lineterminator="\r"),
    "CR CR LF": CSV.replace("\n", "\r\r\n"),
    "tabs and lines in quotes": ROWS.assign(note='a\t"b"\nc').to_csv(sep="\t", index=False),
    "minus sign": CSV.replace("-", "\u2212"),
}


@pytest.mark.parametrize("name", AS_SAVED)
def test_files_as_people_save_them(predict, estimator, small_batches, name):
    assert_scores(table_in(predict(AS_SAVED[name], "--keep", "id")), estimator)


@pytest.mark.parametrize(
    ("content", "phrases", "flags"),
    [
        (CSV.encode("cp1252"), ["line ", "column 'city'", "--encoding"], ["--encoding=cp1252"]),
        (ROWS.to_csv(index=False, na_rep="?"), ["column 'age'", "--na"], ["--na=?"]),
        (ROWS.to_csv(index=False, sep="^"), ["--delimiter"], ["--delimiter=^"]),
        (
            CSV.replace("age", "years"),
            ["['age']"],
            ["--features=years,city,net income,shop,visits"],
        ),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_a_flag_settles_what_is_unclear(predict, estimator, content, phrases, flags):
    predict(content, "--keep=id").assert_refused("rows.csv", *phrases)
    assert_scores(table_in(predict(content, "--keep=id", *flags)), estimator)


@pytest.mark.parametrize("mark", ".,")
def test_three_digits_after_a_mark_prove_nothing(predict, mark):
    head = "age;city;net income;shop;visits\n"
    content = f"{head}1;Oslo;12;7;1\n1;Oslo;2{mark}500;7;1\n"
    predict(content).assert_refused("line 3, column 'net income'", "--decimal", "--thousands")
    as_whole, as_part = (predict(content.replace(f"2{mark}500", x)).out for x in ("2500", "2.5"))
    assert predict(content, "--thousands", mark).out == as_whole != as_part
    assert predict(content, "--decimal", mark).out == as_part
    assert predict(f"{content}0{mark}5;Oslo;1;7;1\n").out.startswith(as_part)


@pytest.mark.parametrize(
    ("line", "phrases"),
    [
        ("x,old,Oslo,1,7,1", ["line 50, column 'age': 'old' is not a number"]),
        ("x,1,Oslo,1,7", ["line 50 has 5 fields, and the table 6"]),
        ("x,1,5,Oslo,1,7,1", ["line 50 has 7 fields"]),
        ('x,1,Oslo,1,7,"1', ["line 50"]),
        ("x,1,Oslo,1,7,1,,2", ["line 50 has 8 fields"]),
        ("x,1,Oslo,12%,7,1", ["line 50, column 'net income': '12%'"]),
        ('x,1,Oslo,"2,500",7,1', ["line 50, column 'net income'", "--thousands"]),
    ],
)
def test_a_fault_names_its_line_and_leaves_the_output_alone(predict, small_batches, line, phrases):
    Path("out.csv").write_text("as before")
    content = "Title\n" + with_line(with_line(CSV, 5, '"two\nlines",1,Oslo,1,7,1'), 3, "")
    predict(with_line(content, 50, line), "-o", "out.csv").assert_refused(*phrases)
    assert Path("out.csv").read_text() == "as before" and not list(Path().glob(".ortcy*"))


@pytest.mark.parametrize("delimiter", "\t,")
@pytest.mark.parametrize("note_is_first", [False, True])
def test_stray_quotes_lose_no_rows(predict, estimator, small_batches, delimiter, note_is_first):
    rows = ROWS[ROWS.city != "a, b"].dropna()[:30]
    notes = ['"big', "b", 'tv 55"', '"a" b', 'say "hi"', "c"] * 5
    pairs = zip(rows.to_csv(index=False, sep=delimiter).splitlines(), ["note", *notes], strict=True)
    content = "\n".join(delimiter.join(pair[:: -1 if note_is_first else 1]) for pair in pairs)
    scores = table_in(predict(content, "--keep=id,note"))
    assert scores.pop("note").tolist() == notes
    assert_scores(scores, estimator, rows)


def test_a_file_that_ends_inside_a_quote_is_refused(predict):
    content = ROWS.assign(note="a, b").to_csv(index=False)
    predict(content.rstrip()[:-4]).assert_refused("line 61", "quote")


@pytest.mark.parametrize("seed", range(6))
def test_any_quoted_text_is_kept(predict, small_batches, seed):
    rng, delimiter = np.random.default_rng(seed), ",;\t"[seed % 3]
    notes = ["".join(rng.choice(list('ab "",;\t\né1'), rng.integers(9))) for _ in range(60)]
    content = ROWS.assign(note=notes).to_csv(index=False, sep=delimiter)
    done = predict(content, "--keep=note", "--verbatim")
    assert [cells[0] for cells in csv.reader(io.StringIO(done.out))] == ["note", *notes]


def test_a_row_of_missing_values_gets_a_prediction(predict, estimator, small_batches):
    rows = FRAME[:60].astype({"visits": float})
    rows.iloc[[0, 20, 21]] = np.nan
    done = predict(rows.to_csv(index=False) + ",,,,\n,,,,\n")
    np.testing.assert_allclose(table_in(done).iloc[:, 1:], estimator.predict_proba(rows), atol=1e-6)
    assert "3 rows had no values" in done.err and "2 rows at the end" in done.err


def trained_on(frame):
    model = lightgbm.LGBMRegressor(verbose=-1, **SMALL).fit(frame, TARGET)
    model.booster_.save_model("model.txt")
    return model


@pytest.mark.parametrize("empty", ["", '""'])
def test_an_empty_line_is_a_row_of_a_table_with_one_column(cli, empty):
    model = trained_on(FRAME[["age"]])
    Path("rows.csv").write_text(f"age\n1\n{empty}\n2\n")
    expected = model.predict(pd.DataFrame({"age": [1, np.nan, 2]}))
    np.testing.assert_allclose(
        table_in(cli("predict", "model.txt", "rows.csv")).prediction, expected, atol=1e-6
    )


@pytest.mark.parametrize("header", ["age, net income, visits", "age ,net income ,visits"])
def test_the_file_that_a_model_was_trained_on(cli, header):
    rows = FRAME[["age", "net income", "visits"]].to_csv(index=False, header=False)
    Path("rows.csv").write_text(f"{header}\n{rows}")
    frame = pd.read_csv("rows.csv")
    expected = trained_on(frame).predict(frame)
    np.testing.assert_allclose(
        table_in(cli("predict", "model.txt", "rows.csv")).prediction, expected, atol=1e-6
    )


def test_a_number_for_missing_may_be_spelt_in_any_way(predict, estimator):
    rows = ROWS.fillna({"age": -999, "net income": -999})
    for name, content in (("a.csv", rows.to_csv()), ("a.parquet", rows.to_parquet())):
        assert_scores(table_in(predict(content, "--keep=id", "--na=-999", name=name)), estimator)


@pytest.mark.parametrize("codec", ["gzip", "bz2", "zstd", "lz4"])
def test_all_members_of_a_compressed_file_are_read(predict, estimator, codec):
    def compressed(text):
        sink = pa.BufferOutputStream()
        with pa.CompressedOutputStream(sink, codec) as stream:
            stream.write(text.encode())
        return sink.getvalue().to_pybytes()

    content = compressed(CSV[:500]) + compressed(CSV[500:])
    name = "rows.csv." + {"gzip": "gz", "zstd": "zst"}.get(codec, codec)
    assert_scores(table_in(predict(content, "--keep=id", name=name)), estimator)
    predict(content[:-9], name=name).assert_refused(name)
