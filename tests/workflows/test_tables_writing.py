import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from franchise._formats.tables import check_table_output, read_table, write_table
from franchise.pipeline.errors import InputError

TEXTS = st.text("ab 07,;|\t\n\"'#é語", max_size=8).map(lambda text: text if text.strip() else "")
NUMBERS = st.floats(-1e300, 1e300, allow_subnormal=False) | st.just(np.nan)


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".csv.gz", ".tsv.gz", ".parquet", ".xlsx"])
@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(rows=st.lists(st.tuples(TEXTS, NUMBERS, st.integers(0, 9)), min_size=1, max_size=6))
def test_what_is_written_reads_back(tmp_path_factory, suffix, rows):
    frame = pd.DataFrame(rows, columns=["text", "x", "n"])
    write_table(frame, path := tmp_path_factory.getbasetemp() / f"round_trip{suffix}")
    table = read_table(path)
    assert list(table.frame.columns) == ["text", "x", "n"]
    assert table.texts("text") == list(frame["text"])
    assert_allclose(table.numbers("x"), frame["x"], rtol=1e-15)


def test_csv_marks_formulas_but_not_numbers(tmp_path):
    risky, harmless = ["=1+1", "+A1", "-2+3", "@x", " =1"], ["-55.2", "-55,2", "-", "+1e-3", "a=b"]
    write_table(pd.DataFrame({"=h": risky + harmless, "x": np.nan}), tmp_path / "t.csv")
    written = pd.read_csv(tmp_path / "t.csv", dtype=str, keep_default_na=False)
    assert list(written["'=h"]) == [f"'{text}" for text in risky] + harmless
    assert set(written["x"]) == {""}


def test_xlsx_types_text_as_text(tmp_path):
    write_table(pd.DataFrame({"=h": ["=1+1", "#N/A", "007", 10**17 + 1]}), tmp_path / "t.xlsx")
    cells = openpyxl.load_workbook(tmp_path / "t.xlsx").active["A"]
    assert [cell.value for cell in cells] == ["=h", "=1+1", "#N/A", "007", str(10**17 + 1)]
    assert {cell.data_type for cell in cells} == {"s"}


def test_parquet_takes_mixed_types_and_repeated_names(tmp_path):
    write_table(pd.DataFrame([["a", 1], [2.5, 2]], columns=["x", "x"]), tmp_path / "t.parquet")
    assert read_table(tmp_path / "t.parquet").frame.to_numpy().tolist() == [["a", 1], ["2.5", 2]]


@pytest.mark.parametrize(
    ("cells", "message"),
    [(np.zeros(1 << 20), "do not fit"), (["a" * 40_000], "row 2.*32,767"), (["\f"], "control")],
)
def test_what_a_sheet_cannot_hold_is_refused_and_the_old_file_stays(tmp_path, cells, message):
    (path := tmp_path / "t.xlsx").write_text("old")
    with pytest.raises(InputError, match=message):
        write_table(pd.DataFrame({"x": cells}), path)
    assert path.read_text() == "old"


@pytest.mark.parametrize(
    ("name", "message"), [("t.json", "must end in"), ("no/t.csv", "be written"), ("", "folder")]
)
def test_a_bad_output_is_refused_before_any_work(tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        check_table_output(tmp_path / name)
