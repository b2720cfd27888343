import gzip

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from franchise._formats import text
from franchise._formats.tables import delimited, read_chunks, read_table, reading, write_table
from franchise.pipeline.errors import InputError

CLEAN = "id,phi,psi\n007,-60.5,140\nNA,55.25,-3.5\n"
FORMS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", " | "),
    "aligned": " id    phi   psi\n007  -60.5   140 \n NA  55.25  -3.5\n",
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "bare cr": CLEAN.replace("\n", "\r"),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "big-endian utf-16": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "gzipped utf-16": gzip.compress(CLEAN.encode("utf-16"), mtime=0),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "padded": ' ID , Phi, PSI\n"007", "-60,5", 140\n NA , 55.25 , −3.5\n',
    "empty rows": "\n,,\n" + CLEAN.replace("\n", "\n\n , ,\n"),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "title": "Angles of phi and psi\nSaved Monday, by me\n\n" + CLEAN,
    "title over semicolons": "Angles, all\n" + CLEAN.replace(",", ";").replace(".", ","),
    "comments": '# id,phi,psi\n# see,"notes\n' + CLEAN,
    "numpy": "# " + CLEAN,
    "r": '"id" "phi" "psi"\n"1" "007" -60.5 140\n"2" "NA" 55.25 -3.5\n',
    "pandas index": ",id,phi,psi\n0,007,-60.5,140\n1,NA,55.25,-3.5\n",
}


@pytest.fixture
def save(tmp_path):
    def save(content, name="t.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


@pytest.fixture
def save_sheets(tmp_path):
    def save_sheets(**sheets):
        book = openpyxl.Workbook()
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "t.xlsx")
        return tmp_path / "t.xlsx"

    return save_sheets


@pytest.mark.parametrize("required", [(), ("phi", "psi")])
@pytest.mark.parametrize("form", FORMS)
def test_a_file_as_users_save_it_reads_like_a_clean_one(save, form, required):
    table = read_table(save(FORMS[form]), required)
    assert list(table.labels("id")) == ["007", "NA"]
    assert_array_equal(table.numbers("phi"), [-60.5, 55.25])
    assert_array_equal(table.numbers(" PSI"), [140, -3.5])


@pytest.mark.parametrize("required", [(), ("text",)])
@pytest.mark.parametrize(
    "cells",
    [
        ["Well, it rained", "Then, it stopped"],
        ["the cat sat", "the dog ran"],
        ['He said "no"; twice', "One, two, three", "Yes"],
        ["1,5", "2,25"],
        ["hello, world"],
    ],
)
def test_one_column_is_not_divided(save, cells, required):
    assert read_table(save("\n".join(["text", *cells])), required).texts("text") == cells


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "", "empty"),
        ("t.csv", "x,y\n,\n", "no rows"),
        ("t.csv", "a,b\n1,2\n", "no column named 'x'; found 'a', 'b'"),
        ("t.csv", "1.5,2\n3,4\n", "line 1: holds numbers"),
        ("t.csv", "x,y\n1,2\n\n3,4,5\n", "line 4: 3 cells, but the header on line 1 has 2"),
        ("t.csv", "n,x\na,1,5\nb,2,5\n", "line 2: 3 cells"),
        ("t.csv", "x y z\n1 2 3\n4 5\n6 7 8\n", "line 3: 2 cells"),
        ("t.csv", 'x,y\n1,2\n3,"a\n4,b\n', "line 3: a quote is not closed"),
        ("t.csv", 'x,"y\n1,2\n', "line 1: a quote is not closed"),
        ("t.csv", "x,X\n1,2\n", "columns 1 and 2 are each named 'x'"),
        ("t.csv", "x,y\n1,2\nabc,4\n", "line 3, column 'x': 'abc' is not a finite number"),
        ("t.csv", "x\n1e999\n", "'1e999' is not a finite number"),
        ("t.csv", 'x,y\n"1,234",2\n', "'1,234' may have a decimal mark or a thousands"),
        ("t.csv", "x;y\n1.234;2,5\n", "'1.234' may have a decimal mark or a thousands"),
        ("t.csv", "x,y\n1,é\n".encode("cp1252"), "line 2: not UTF-8"),
        ("t.csv", b"x\n1\n\xc3", "line 3: not UTF-8"),
        ("t.csv", b"\0\1\2", "binary"),
        ("t.csv", b"x\n1\n\0\n2\n", "line 3: holds binary"),
        ("t.csv", 'sep=:\n::\n""\n', "empty"),
        ("t.csv.gz", FORMS["gzip"][:-9], "damaged or cut short"),
        ("t.parquet", "x\n1\n", "not a Parquet file"),
        ("t.xlsx", "x\n1\n", "not an xlsx workbook"),
        ("t.xls", "x\n1\n", "save it as .xlsx"),
    ],
)
def test_bad_input_names_the_file_and_the_cause(save, name, content, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read_table(save(content, name), ["x"]).numbers("x")


def test_what_is_not_a_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"absent\.csv: cannot be read: No such file"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="this folder has no tables"):
        read_table(tmp_path)


def test_a_line_past_the_limit_is_refused(save, monkeypatch):
    monkeypatch.setattr(text, "LONGEST_LINE", 1000)
    with pytest.raises(InputError, match="line 2: longer than 1,000"):
        read_table(save("x\n" + "a" * 200_000))


def test_letters_and_line_numbers_survive_the_edges_of_blocks(save):
    content = "é€😀\r\n" * 20_000
    with text.open_text(save(content)) as stream:
        assert stream.readline() + stream.read() == content.replace("\r", "")
    with pytest.raises(InputError, match="line 20001: not UTF-8"):
        read_table(save(content.encode() + b"\xff"))


def test_bytes_that_are_not_utf8_are_refused_only_where_text_is_needed(tmp_path):
    frame = pd.DataFrame({"x": [1, 2], "word": [b"a", "é".encode()], "hash": [b"a", b"\xff"]})
    frame.to_parquet(path := tmp_path / "t.parquet")
    table = read_table(path)
    assert table.texts("word") == ["a", "é"]
    assert list(filter(table.looks_numeric, frame)) == ["x"]
    for read in (table.texts, table.labels, table.numbers):
        with pytest.raises(InputError, match=r"t\.parquet, row 2, column 'hash': holds binary"):
            read("hash")
    for name in ("out.csv", "out.xlsx"):
        with pytest.raises(InputError, match="column 'hash': holds binary"):
            write_table(table.frame, tmp_path / name)
    write_table(table.frame, tmp_path / "out.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "out.parquet"), frame)


def test_missing_values_are_nan_as_numbers_and_kept_as_text(save):
    cells = ["", "NA", "nan", "N/A", "#N/A", "NULL", "None", ".", "-", "?"]
    table = read_table(save("id,x\n" + "".join(f"1E10,{cell}\n" for cell in cells)))
    assert np.isnan(table.numbers("x")).all()
    assert table.frame.to_dict("list") == {"id": ["1E10"] * len(cells), "x": cells}


def test_stacked_sources_keep_their_own_places_and_decimal_marks(save):
    first, second = save("x,ss\n1.125,H\n", "a.csv"), save("Title\nn;X\n1;2,125\n", "b.csv")
    table = read_table([first, second, pd.DataFrame({"x": [3.0]})])
    assert_array_equal(table.numbers("x"), [1.125, 2.125, 3])
    assert list(table.labels("ss")) == ["H", "", ""]
    assert list(table.frame.columns) == ["x", "ss", "n"]
    places = [f"{first}, line 2", f"{second}, line 3", "DataFrame 3, row 1"]
    assert [table.place(row) for row in range(len(table))] == places


def test_a_dataframe_keeps_its_index_and_types_and_is_never_changed():
    frame = pd.DataFrame({"X ": [1.0, np.nan], "g": [" a", None]}, index=["p", "q"])
    original, table = frame.copy(), read_table(frame)
    pd.testing.assert_frame_equal(table.frame, original)
    assert "x" in table
    assert (list(table.labels("x")), list(table.labels("g"))) == (["1", ""], ["a", ""])
    table.numbers("x")[:] = 0
    table.frame["new"] = 1
    pd.testing.assert_frame_equal(frame, original)


def test_chunks_of_text_keep_quoted_newlines_and_true_lines(save, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 20)
    texts = ["plain", "a, b\n" * 9, "long " * 50_000, "plain"] * 3
    path = save(pd.DataFrame({"text": texts}).to_csv())
    chunks = list(read_chunks(path, ["text"]))
    assert len(chunks) > 3
    assert [text for chunk in chunks for text in chunk.texts("text")] == texts
    assert read_table(path).place(11) == f"{path}, line {1 + 12 + 3 * 9}"


def test_chunks_of_parquet_keep_types_and_row_numbers(tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "BATCH_ROWS", 2)
    frame = pd.DataFrame({"id": list("abcde"), "x": np.arange(5, dtype=np.float32)})
    frame.set_index("id").to_parquet(path := tmp_path / "t.parquet")
    assert [chunk.place(0) for chunk in read_chunks(path)] == [f"{path}, row {n}" for n in "135"]
    pd.testing.assert_frame_equal(read_table(path).frame, frame)


def test_a_workbook_gives_the_sheet_that_has_the_columns(save_sheets):
    data = [["Title"], [], [None, "id", "x"], [None, "007", 0], [], [None, "b", "2,5"]]
    table = read_table(save_sheets(notes=[["About"], ["this"]], data=data), ["x"])
    assert table.frame.to_dict("list") == {"id": ["007", "b"], "x": [0, "2,5"]}
    assert_array_equal(table.numbers("x"), [0, 2.5])
    assert table.place(1).endswith("t.xlsx, sheet 'data', row 6")


def test_a_workbook_is_refused_rather_than_read_in_part(save_sheets):
    with pytest.raises(InputError, match="sheets 'a' and 'b' could each be the table"):
        read_table(save_sheets(a=[["x"], [1]], b=[["x"], [2]]), ["x"])
    with pytest.raises(InputError, match="cell A2: the formula has no saved result"):
        read_table(save_sheets(a=[["x"], ["=1+1"]]))


def test_a_word_in_a_sentence_is_not_taken_for_a_column_that_is_missing(save):
    path = save('name,text\na,"This year, we sail on."\nb,"Next year we plow, and sow."\n')
    with pytest.raises(InputError, match="no column named 'year'; found 'name', 'text'"):
        read_table(path, ["year"])
