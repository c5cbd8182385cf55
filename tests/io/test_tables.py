import csv
import datetime
import random
from pathlib import Path

import openpyxl
import pytest

from fashionsim.core.errors import InputError
from fashionsim.io import sheets
from fashionsim.io.files import MB, read_text
from fashionsim.io.streams import ColumnReader, stream_table
from fashionsim.io.tables import Column, read_table
from fashionsim.io.toml import read_toml
from fashionsim.social_media.google_trends import read_series

CASES = Path(__file__).parents[1] / "cases" / "tables"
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


def names(path):
    table = read_table(path, ["name", "cost", "price", "stock", "daily sales"], max_bytes=MB)
    table.problems.raise_any()
    return [row.text("name") for row in table.rows]


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("windows_1251", ["Кружка", "Чайник белый", "Сахар"]),  # noqa: RUF001
        ("shift_jis", ["マグカップ", "緑茶", "お菓子セット"]),
    ],
)
def test_names_in_other_scripts_are_not_garbled(case, expected):
    assert names(CASES / f"{case}.csv") == expected


@pytest.mark.parametrize(
    ("encoding", "products"),
    [
        ("gb18030", ["绿茶", "白色茶壶", "牛奶"]),
        ("cp949", ["머그컵", "과자 세트", "티셔츠", "우유"]),
        ("cp1251", ["Молоко", "Хлеб", "Футболка"]),
        ("cp1252", ["Rosé", "Thé glacé", "CAFÉ"]),
        *(("cp1252", [name]) for name in ("Éclair", "Açaí", "£5 card", "Men’s", "Größe", "½ kg")),
        *((code, ["Café"]) for code in ("utf-8", "utf-16-le", "utf-16-be", "utf-32")),
    ],
)
@pytest.mark.parametrize("plain_rows", [0, 20_000])
def test_the_only_accents_may_be_on_the_last_rows(tmp_path, encoding, products, plain_rows):
    text = "Name,Cost,Price,Stock,Daily sales\n" + "Plain mug,4,10,30,2\n" * plain_rows
    text += "".join(f"{name},4,10,30,2\n" for name in products)
    (tmp_path / "t.csv").write_bytes(text.encode(encoding))
    assert read_text(tmp_path / "t.csv", 2 * MB) == text


def test_toml_is_decoded_as_tables_are(tmp_path):
    (tmp_path / "t.toml").write_bytes('description = "Чайная лавка на вокзале"\r\n'.encode("cp1251"))
    assert read_toml(tmp_path / "t.toml") == {"description": "Чайная лавка на вокзале"}


@pytest.mark.parametrize(
    ("case", "cause"),
    [
        ("stray_quote", "row 3: a quote .* on a later row"),
        ("thousands", "row 3, column Price: 1,200 has no quotes"),
    ],
)
def test_a_slip_that_leaves_the_file_valid_is_refused(case, cause):
    with pytest.raises(InputError, match=cause):
        names(CASES / f"{case}.csv")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('sku,cost,name\n1,5,"Pizza 12\n2,6,Pan 10"\n', "row 2: a quote"),
        ('sku;name;cost\n1;"Pizza;5\n2;Cap;3\n\n3;Pan";6\n', "row 2: a quote"),
        ('sku,name,cost,note\n0,Cup,3,\n1,"Pizza,5\n2,Cap,3,new\n3,Pan",6,new\n', "row 3: a quote"),
        ('sku,name,cost,note\n0,Cup,3,\n1,"Pizza,5,\n2,Cap,n/a,\n3,Pan,6,10"\n', "row 3: a quote"),
        ("sku,name,cost,note\n1,Mug,4\n2,Sofa,1,200\n", "row 3, column cost: 1,200"),
        ("sku,name,cost,stock,colour\nA,Mug,4,3,blue\nB,Sofa,$1,200.50,5\n", "row 3, column cost"),
        ("sku,name,cost,stock,shelf\nA,Bed,950,3\nB,Sofa,12,500,5\n", "row 3, column cost: 12,500"),
        ("sku,name,cost\n,,cents\n1,a,250\n", "row 2, column cost: is said to be in 'cents'"),
        ("sku,name,cost\n1,a,70%\n", "is a percentage"),
        ("sku,name,cost\n1,a\0,7\n", "not a text file"),
    ],
)
def test_other_slips_of_the_same_kinds_are_refused(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path / "t.csv", text.encode())


@pytest.mark.parametrize(
    ("text", "costs"),
    [
        ('sku,name,cost\n1,"Soft, warm\nand light, too",5\n2,"two\nlines",6\n', [5, 6]),
        ("sku,name,cost,price,size\nA,Coat,80,95,M\nB,Dress,600,900,10\n", [80, 600]),
        ("sku,name,cost,stock,shelf\nA,Mug,4,30,1\nB,Pen,1,200,2\n", [4, 1]),
        ("sku,name,cost,stock,note\nA,Mug,4,30,blue\nB,Pen,1.0,200,2\n", [4, 1]),
        ('sku,name,cost\n1,"Red,blue\ngreen,white",5\n2,Cap,6\n', [5, 6]),
        ("sku,name,cost,price,size\nA,Coat,30,95,M\nB,Dress,25,120,10\n", [30, 25]),
        ("sku,name,cost,stock,note\nA,Mug,4,130,\nB,Pen,5,200,4471\n", [4, 5]),
        ("sku,cost,name,note\nA0,90,Mug,blue\nA1,200,Pen,4471\n", [90, 200]),
        ('sku,name,cost\n1,a,"1,200",\n2,b,5\n', [1200, 5]),
        ("sku,name,cost\n(code),(text),USD per unit\n1,a,5\n", [5]),
        ("sku,name,cost\n,,€\n1,a,5\n\x1a", [5]),
    ],
)
def test_what_only_looks_like_a_slip_is_read(tmp_path, text, costs):
    assert [cost for _, _, cost in read(tmp_path / "t.csv", text.encode())] == costs


def test_a_yearly_trends_export_is_read():
    (values,) = read_series(CASES / "trends_yearly.csv").values()
    assert (values[0], values[365], values[-1], len(values)) == (20, 22, 100, 3654)


@pytest.mark.parametrize("units", ["(date),(index)", "date,0-100", ",%", "week,index"])
def test_a_row_of_units_is_not_a_trends_header(tmp_path, units):
    (tmp_path / "t.csv").write_text(f"Category: All\n\nWeek,linen\n{units}\n2024-01-07,10\n2024-01-14,17%\n")
    assert read_series(tmp_path / "t.csv") == {"linen": list(range(10, 18))}


def shown(tmp_path, value, form):
    book = openpyxl.Workbook()
    book.active.append(["Value", "Colour", None, "Size"])
    book.active.append([value])
    book.active["A2"].number_format = form
    book.save(tmp_path / "t.xlsx")
    return read_table(tmp_path / "t.xlsx", ["value"], max_bytes=MB)


@pytest.mark.parametrize(("value", "form"), [(0.7, "0%"), (0.7, "0.00%"), ("70 %", "@")])
def test_a_percentage_is_read_as_its_column_means_it(tmp_path, value, form):
    table = shown(tmp_path, value, form)
    (row,) = table.rows
    assert (row.number("value", 0, 100), row.number("value", 0, 1)) == (70, 0.7)
    assert row.shows("value") == "percentage"
    assert not table.problems
    row.number("value", 0, 1e9)
    with pytest.raises(InputError, match="is a percentage"):
        table.problems.raise_any()


@pytest.mark.parametrize(
    ("value", "form", "dress"),
    [
        (20, '"$"#,##0.00', "money"),
        (20, "#,##0.00 [$€-407]", "money"),
        ("$20.00", "@", "money"),
        (20, "[$-409]#,##0_ _€", None),
        (20, '0" hours"', None),
        (20, '0"%"', None),
    ],
)
def test_a_caller_can_tell_money_and_unused_columns(tmp_path, value, form, dress):
    table = shown(tmp_path, value, form)
    assert (table.rows[0].number("value"), table.rows[0].shows("value")) == (20, dress)
    assert table.unused == ["Colour", "Size"]


def dates(tmp_path, *cells, **options):
    (tmp_path / "t.csv").write_text("date;other\n" + "".join(f"{cell};1\n" for cell in cells), "utf-8")
    table = read_table(tmp_path / "t.csv", ["date", "other"], max_bytes=MB, **options)
    read = [str(row.date("date", required=True)) for row in table.rows]
    table.problems.raise_any()
    return read


def test_dates_that_need_no_order(tmp_path):
    cells = (
        *("2024-03-04", "2024/3/4", "20240304", "2024-03-04T23:30:00-08:00", "2024-03-04 09:15:00 +0530"),
        *("4 March 2024", "Mar 4, 2024", "04-Mar-24", "Monday, March 4th, 2024 9:15 PM", "2024年3月4日"),
    )
    assert dates(tmp_path, *cells) == ["2024-03-04"] * len(cells)


def test_the_whole_column_settles_day_or_month_first(tmp_path):
    assert dates(tmp_path, "01-02-2014", "1/13/2014") == ["2014-01-02", "2014-01-13"]
    assert dates(tmp_path, "01.02.14 10:00", "13.01.14") == ["2014-02-01", "2014-01-13"]
    assert dates(tmp_path, "01/02/2014", date_order="day") == ["2014-02-01"]


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (("01/02/2024", "01/03/2024"), "row 2, column date: '01/02/2024' could be day or month first"),
        (("13/01/2024", "01/14/2024"), "row 3, .* with the day first, like '13/01/2024'"),
        (("2024-02-30",), "is not a date"),
        (("45292",), "a spreadsheet's day number"),
    ],
)
def test_a_doubtful_date_is_refused_once(tmp_path, cells, cause):
    with pytest.raises(InputError, match=cause) as caught:
        dates(tmp_path, *cells)
    assert len(caught.value.problems) == 1


def test_dates_that_a_spreadsheet_half_converted_are_refused(tmp_path):
    book = openpyxl.Workbook()
    for cell in ("date", datetime.date(2024, 11, 1), datetime.date(2024, 12, 1), "13/01/2024"):
        book.active.append([cell])
    book.save(tmp_path / "t.xlsx")
    table = read_table(tmp_path / "t.xlsx", ["date"], max_bytes=MB)
    assert table.rows[-1].date("date") is None
    with pytest.raises(InputError, match=r"row 4, .* swapped day and month"):
        table.problems.raise_any()


@pytest.mark.parametrize("way", ["plain", "quoted", "untidy", "semicolons"])
def test_a_stream_reads_what_a_table_does_across_its_blocks(tmp_path, monkeypatch, way):
    monkeypatch.setattr(sheets, "_BLOCK_CHARACTERS", 100)
    line = {
        "plain": "{0},pen,{0}\n",
        "quoted": '"{0}","a pen,\nblue","{0}"\n',
        "untidy": "{0}, pen, {0},\n\n,,\nsku,name,cost\n",
        "semicolons": "{0};pen;{0},000\n",
    }[way]
    header = "sku;name;cost\n" if way == "semicolons" else "Title\nsku,name,cost\n"
    (tmp_path / "t.csv").write_text(header + "".join(line.format(n % 70) for n in range(300)))
    stream = stream_table(tmp_path / "t.csv", COLUMNS, max_bytes=MB, max_rows=300)
    reader = ColumnReader("unit_price", lambda row: row.number("unit_price"), float)
    streamed = [pair for rows in stream for pair in zip(rows.block.numbers, reader.read(rows), strict=True)]
    table = read_table(tmp_path / "t.csv", COLUMNS, max_bytes=MB)
    assert streamed == [(row.line, row.number("unit_price")) for row in table.rows]
    assert [cost for _, cost in streamed] == [n % 70 for n in range(300)]
    assert not stream.problems


def random_table(rng, prose):
    """Columns in any order, with prices and counts that often look like the halves of `1,200`."""
    words = ["soft", "Blue", "12", "250", '10"', "null", "<p>", "", "3.5", "hand made", "[0"]

    def text():
        lines = (
            rng.choice([",", ", ", ";", "\t"]).join(rng.choices(words, k=rng.randint(1, 14)))
            for _ in range(rng.randint(1, 4))
        )
        return "Made of " + "\n".join(lines) + " wool"

    makers = {
        "sku": lambda: f"A{rng.randint(1, 999)}",
        "name": lambda: rng.choice(["Mug", "Pan", "Tea towel"]),
        "cost": lambda: str(rng.randint(5, 400)),
        "stock": lambda: str(rng.randint(0, 300)),
        "price": lambda: f"{rng.uniform(20, 900):.2f}",
        "size": lambda: rng.choice(["S", "M", "L", "XL", "M", "10"]),
        "note": lambda: rng.choice(["", "", "", "fragile", "new", "4471"]),
        "description": text if prose else lambda: "Plain",
    }
    header = ["sku", "name", "cost", "description", *rng.sample(["stock", "price", "size", "note"], 3)]
    header = header[: rng.randint(4, 7)]
    rng.shuffle(header)
    return header, [[makers[name]() for name in header] for _ in range(rng.choice([5, 12, 60]))]


def both_readings(path):
    table = read_table(path, COLUMNS, max_bytes=MB)
    stream = stream_table(path, COLUMNS, max_bytes=MB, max_rows=100)
    readings = [[list(row.cells) for row in rows] for rows in (table.rows, stream.rows())]
    table.problems.raise_any()
    stream.problems.raise_any()
    return readings


SEEDS = 150


@pytest.mark.parametrize("prose", [False, True])
def test_what_a_csv_writer_wrote_is_read_back(tmp_path, monkeypatch, prose):
    monkeypatch.setattr(sheets, "_BLOCK_CHARACTERS", 400)
    for seed in range(SEEDS):
        rng = random.Random(seed)
        header, rows = random_table(rng, prose)
        with (tmp_path / "t.csv").open("w", newline="") as file:
            quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
            csv.writer(file, delimiter=rng.choice(",,,;\t"), quoting=quoting).writerows([header, *rows])
        assert both_readings(tmp_path / "t.csv") == [rows, rows], seed


def test_two_stray_quotes_never_join_rows_silently(tmp_path):
    for seed in range(SEEDS):
        rng = random.Random(seed)
        header, rows = random_table(rng, prose=False)
        opening, closing = (rows[at] for at in sorted(rng.sample(range(len(rows)), 2)))
        opening[header.index("name")] = '"Pizza 12'
        closing[header.index(rng.choice(["name", "description"]))] = 'Pan 10"'
        (tmp_path / "t.csv").write_text("".join(",".join(row) + "\n" for row in [header, *rows]))
        with pytest.raises(InputError, match=r"closes only on a later row|cells under a header"):
            both_readings(tmp_path / "t.csv")


def test_a_stream_judges_its_last_row_by_the_rows_before(tmp_path, monkeypatch):
    monkeypatch.setattr(sheets, "_BLOCK_CHARACTERS", 1)
    (tmp_path / "t.csv").write_text("name,sku,cost\na,1,2,\nb,3,4,\nc,96,119,\nTotal,3\n")
    assert [len(rows) for rows in both_readings(tmp_path / "t.csv")] == [4, 4]
