"""A spreadsheet's row of totals is not read as data."""

import exactscm as xs
import pytest
from exactscm.tabular.files import read_table


@pytest.mark.parametrize("label", ["Total", "TOTAL ", "Grand Total", "Sum:"])
def test_a_last_row_of_totals_is_refused(tmp_path, label):
    path = tmp_path / "counts.csv"
    path.write_text(f"X,Y,n\na,0,60\nb,1,40\n{label},1,100\n,,\n")
    with pytest.raises(xs.DataError, match="last row"):
        read_table(path, ["X", "Y", "n"])


def test_a_first_row_of_totals_is_refused(tmp_path):
    path = tmp_path / "counts.csv"
    path.write_text("X,Y,n\nTotal,1,100\na,0,60\nb,1,40\n")
    with pytest.raises(xs.DataError, match="first row"):
        read_table(path, ["X", "Y", "n"])


def test_total_may_be_an_ordinary_label(tmp_path):
    path = tmp_path / "knees.csv"
    path.write_text("surgery,Y\ntotal,0\npartial,1\ntotal,1\n")
    assert list(read_table(path, ["surgery"]).surgery) == ["total", "partial", "total"]
