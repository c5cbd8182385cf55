import openpyxl
import pytest

from fashionsim.errors import InputError
from fashionsim.tables import MB, Column, read_table

COLUMNS = ["sku", "name", Column("unit_price", aliases=("cost",))]
CLEAN = "sku,name,unit_price\n007,Café,120000.5\n"
SAVED = {
    **{code: CLEAN.encode(code) for code in ("utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252")},
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "semicolons": "sku;name;unit_price\n007;Café;120.000,5\n".encode(),
    "tabs": CLEAN.replace(",", "\t").encode(),
    "lakhs": 'sku,name,unit_price\n\'007,Café,"₹1,20,000.50"\n'.encode(),
    "untidy": "Stock, May\n\n Unit Price ,Note,NAME,SKU\n,,,\n120000.5,x, Café ,007\n\n".encode(),
    "alias": CLEAN.replace("unit_price", "Cost").encode(),
}


def read(path, content=None, **limits):
    if content is not None:
        path.write_bytes(content)
    table = read_table(path, COLUMNS, **{"max_bytes": MB, **limits})
    rows = [(row.identifier("sku"), row.text("name"), row.number("unit_price", 0)) for row in table.rows]
    table.problems.raise_any()
    return rows


@pytest.mark.parametrize("way", SAVED)
def test_every_way_of_saving_reads_alike(tmp_path, way):
    assert read(tmp_path / "t.csv", SAVED[way]) == [("007", "Café", 120000.5)]


@pytest.mark.parametrize("rows", [b"a,1,2,\nb,96,119\n", b"a,1,2,\nb,96,119,\n"])
def test_a_delimiter_after_the_last_cell_is_harmless(tmp_path, rows):
    assert read(tmp_path / "t.csv", b"name,sku,cost\n" + rows) == [("1", "a", 2), ("96", "b", 119)]


def test_a_workbook_is_read_from_the_sheet_with_the_header(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet()
    sheet.append(["SKU", "Name", "Cost"])
    sheet.append(["007", "Café", 1.234])
    book.save(tmp_path / "t.xlsx")
    assert read(tmp_path / "t.xlsx") == [("007", "Café", 1.234)]
    sheet["C2"] = "=1+1"
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(InputError, match="C2: the formula has no saved result"):
        read(tmp_path / "t.xlsx")


def test_problems_come_together_with_spreadsheet_rows(tmp_path):
    path = tmp_path / "t.csv"
    with pytest.raises(InputError) as caught:
        read(path, b'Title\nsku,name,Cost\n1,"two\nlines",nan\n\n2,b,-1\n')
    assert caught.value.problems == (
        f"{path}, row 3, column Cost: 'nan' is not a number",
        f"{path}, row 5, column Cost: must be at least 0, not -1",
    )


@pytest.mark.parametrize(
    ("content", "limits", "cause"),
    [
        (b"sku;name;cost\n1;a;1.200\n", {}, "could be 1.2 or 1200"),
        (b'sku,name,cost\n1,a,"12,5"\n', {}, "a comma groups digits"),
        (b"sku,name,cost\n1,a,1,200\n", {}, "row 2: has 4 cells"),
        (b"sku,name,cost,note\n1,a,1,200,\n2,b,5,\n", {}, "row 2: has 5 cells"),
        (b'sku,name,cost\n1,"a,2\n2,b,3\n', {}, "row 2: a quote"),
        (b"sku,name\n1,a\n", {}, "unit_price is missing"),
        (b"sku,name,cost,cost\n", {}, "twice"),
        (b"", {}, "is empty"),
        (b"PK\x03\x04junk", {}, "not a readable"),
        (CLEAN.encode(), {"max_bytes": 10}, "larger than the limit"),
        (b"sku,name,cost\n1,a,1\n2,b,2\n", {"max_rows": 1}, "limit of 1 rows"),
    ],
)
def test_refusals_name_the_cause(tmp_path, content, limits, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path / "t.csv", content, **limits)
