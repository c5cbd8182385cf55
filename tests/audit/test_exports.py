"""The rules on exports, and `fashionsim audit`."""

import json
from collections import Counter

import openpyxl
import pytest

from fashionsim import InputError
from fashionsim.audit.faults import BUNDLED_CATALOG
from fashionsim.audit.merchant.report import report_html
from fashionsim.audit.merchant.shop_audit import audit_exports
from fashionsim.cli import main
from tests.audit.stores import REAL, SOUND_ROW, needs_real_exports, read_rows, write_export


def variant(number, price="30.00", **cells):
    return {"Handle": "linen-shirt", "Variant SKU": f"LS-{number}", "Variant Price": price} | cells


def rules_found(tmp_path, cells, *more_rows):
    path = write_export(tmp_path / "export.csv", [SOUND_ROW | cells, *more_rows])
    return [issue.rule for issue in audit_exports([path]).issues]


@pytest.mark.parametrize(
    ("column", "sound", "faulty", "rule"),
    [
        ("Body (HTML)", "a" * 60, f"<p>{'a' * 59}</p>", "thin_description"),
        ("Body (HTML)", "a" * 60, "<p>&nbsp;</p><style>p {}</style>", "missing_description"),
        ("Body (HTML)", "Tromso-blue &amp; <b>" * 9, "a" * 60 + "&lt;br&gt;", "markup_debris"),
        ("Body (HTML)", "a < b, " * 12, '<p style="mso-bidi: x">' + "a" * 60, "markup_debris"),
        ("Handle", "café-2", "Linen Shirt", "bad_handle"),
        ("Handle", "copy-paper", "copy-of-shirt", "bad_handle"),
        ("Tags", "a", " , ", "no_tags"),
        ("Image Src", "a.jpg", "", "no_image"),
        ("Status", "Archived", "Draft", "draft_product"),
        ("Published", "", "FALSE", "draft_product"),
        ("SEO Title", "a", " ", "missing_seo_title"),
        ("SEO Title", "é" * 70, "a" * 71, "long_seo_title"),
        ("SEO Description", "a", "", "missing_seo_description"),
        ("SEO Description", "a" * 320, "a" * 321, "long_seo_description"),
        ("Image Alt Text", "a", "", "missing_alt_text"),
        ("Image Alt Text", "a" * 512, "a" * 513, "long_alt_text"),
        ("Variant Price", "0.01", "0.00", "zero_price"),
        ("Variant Price", "₹1,200", "", "zero_price"),
        ("Cost per item", "30", "30.01", "price_below_cost"),
        ("Variant Compare At Price", "30.01", "30", "compare_at_not_above_price"),
        ("Variant Compare At Price", "0.00", "1", "compare_at_not_above_price"),
        ("Variant SKU", "'0", "'", "missing_sku"),
        ("Variant Inventory Qty", "0", "-1", "negative_stock"),
        ("Variant Barcode", "12E45", "7,41361E+11", "barcode_exponent"),
    ],
    ids=lambda value: value[:20],
)
def test_each_rule_at_its_threshold(tmp_path, column, sound, faulty, rule):
    assert rules_found(tmp_path, {column: sound}) == []
    assert rules_found(tmp_path, {column: faulty}) == [rule]


def test_rules_that_compare_variants(tmp_path):
    assert rules_found(tmp_path, {}, variant(2), variant(3, "90"), variant(4, "10")) == []
    assert rules_found(tmp_path, {}, variant(2), variant(3, "90.01")) == ["price_outlier"]
    assert rules_found(tmp_path, {}, variant(2), variant(3, "9.99")) == ["price_outlier"]
    assert rules_found(tmp_path, {}, variant(2, "900")) == []
    assert rules_found(tmp_path, {"Gift Card": "true"}, variant(2), variant(3, "900")) == []
    assert rules_found(tmp_path, {"Variant SKU": "'LS-2"}, variant(2)) == ["duplicate_sku"]


@needs_real_exports
@pytest.mark.parametrize(
    ("name", "products", "variants", "counts"),
    [
        ("apparel", 25, 96, {"missing_seo_title": 25, "missing_sku": 1, "zero_price": 1}),
        ("jewelery", 20, 23, {"missing_seo_title": 20, "missing_sku": 23, "missing_alt_text": 41}),
        (
            "bicycles",
            284,
            1121,
            {
                "missing_seo_title": 284,
                "missing_sku": 3,
                "negative_stock": 5,  # and 18 that are not tracked
                "bad_barcode": 58,
                "compare_at_not_above_price": 60,
            },
        ),
        ("new_headers", 3, 16, {"missing_seo_title": 0, "missing_sku": 0}),
    ],
)
def test_real_exports(name, products, variants, counts):
    audit = audit_exports([REAL / f"{name}.csv"])
    found = Counter(issue.rule for issue in audit.issues)
    assert (audit.products, audit.variants) == (products, variants)
    assert {rule: found[rule] for rule in counts} == counts


def findings(*paths):
    audit = audit_exports(paths)
    return audit.products, audit.variants, [issue._replace(file="") for issue in audit.issues]


@pytest.mark.parametrize(
    "source", [BUNDLED_CATALOG, pytest.param(REAL / "apparel.csv", marks=needs_real_exports)]
)
def test_a_spreadsheet_resave_gives_the_same_findings(tmp_path, source):
    rows, expected = read_rows(source), findings(source)
    money = ("Variant Price", "Variant Compare At Price", "Cost per item")

    def european(key, cell):
        cell = {"true": "WAHR", "false": "FALSCH"}.get(cell, cell)
        return cell.removesuffix(".00").replace(".", ",") if key in money else cell.removeprefix("'")

    german = [{key.upper(): european(key, cell) for key, cell in reversed(row.items())} for row in rows]
    assert findings(write_export(tmp_path / "de.csv", german, "utf-8-sig", delimiter=";")) == expected
    assert findings(write_export(tmp_path / "tabs.txt", rows, "utf-16", delimiter="\t")) == expected
    book = openpyxl.Workbook()
    book.active.append(list(rows[0]))
    for row in rows:
        book.active.append([float(cell) if cell and key in money else cell for key, cell in row.items()])
    book.save(tmp_path / "book.xlsx")
    assert findings(tmp_path / "book.xlsx") == expected


@needs_real_exports
def test_the_new_column_names_give_the_same_findings(tmp_path):
    names = json.loads((REAL / "header_map.json").read_text())
    rows = [{names.get(key, key): cell for key, cell in row.items()} for row in read_rows(BUNDLED_CATALOG)]
    assert findings(write_export(tmp_path / "new.csv", rows)) == findings(BUNDLED_CATALOG)


def test_issues_point_to_their_spreadsheet_row_even_in_a_sorted_sheet(tmp_path):
    image = {"Handle": "linen-shirt", "Image Src": "b.jpg"}
    rows = [dict.fromkeys(SOUND_ROW, "") | variant(2, "0"), SOUND_ROW | {"Tags": "", "Vendor": "a\nb"}, image]
    products, variants, issues = findings(write_export(tmp_path / "export.csv", rows))
    assert (products, variants) == (1, 2)
    assert [(issue.rule, issue.row, issue.sku) for issue in issues] == [
        ("zero_price", 2, "LS-2"),
        ("no_tags", 3, ""),
        ("missing_alt_text", 4, ""),
    ]


def test_a_missing_column_is_a_note_and_not_an_issue(tmp_path):
    path = write_export(tmp_path / "export.csv", [{"Handle": "a", "Title": "A", "Price": "0"}])
    audit = audit_exports([path])
    assert [issue.rule for issue in audit.issues] == ["zero_price"]
    assert any("no SEO Title column" in note for note in audit.notes)


def test_every_problem_is_named_at_once(tmp_path):
    first = write_export(
        tmp_path / "a.csv", [SOUND_ROW | {"Status": "live"}, variant(2, "ask"), {"Title": "B"}]
    )
    second = write_export(tmp_path / "b.csv", [SOUND_ROW])
    with pytest.raises(InputError) as caught:
        audit_exports([first, second, tmp_path / "c.csv"])
    causes = (
        "row 2, column Status",
        "row 3, column Variant Price",
        "row 4, column Handle",
        "already",
        "c.csv",
    )
    assert [sum(cause in line for line in caught.value.problems) for cause in causes] == [1] * 5


def test_the_command_puts_what_costs_sales_first(capsys):
    assert main(["audit", str(BUNDLED_CATALOG), "--json", "--ignore", "no_tags,bad_handle"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["products"], result["variants"]) == (45, 98)
    first, rules = result["issues"][0], {issue["rule"] for issue in result["issues"]}
    assert list(first) == ["rule", "category", "severity", "handle", "sku", "row", "value", "message"]
    assert (first["rule"], first["sku"], first["value"]) == ("zero_price", "CLO-106-OLIV", 0)
    assert not rules & {"no_tags", "bad_handle", "missing_metafield"}
    assert main(["audit", str(BUNDLED_CATALOG)]) == 0
    text = capsys.readouterr().out
    assert text.index("zero_price") < text.index("missing_alt_text")


def test_the_command_refuses_mistakes(tmp_path, capsys):
    path = write_export(tmp_path / "export.csv", [SOUND_ROW])
    assert main(["audit", str(path), "--ignore", "no_tag"]) == 2
    assert "did you mean 'no_tags'" in capsys.readouterr().err
    assert main(["audit", str(path), "--csv", str(path)]) == 2
    assert read_rows(path) == [SOUND_ROW]


def test_catalog_text_stays_text(tmp_path, capsys):
    cells = {
        "Handle": "<img src=x>\x1b[2J",
        "Variant SKU": "=1+1",
        "Variant Price": "0",
        "Body (HTML)": "<script>",
    }
    path = write_export(tmp_path / "<i>.csv", [SOUND_ROW | cells])
    page, worklist = tmp_path / "page.html", tmp_path / "work.csv"
    assert main(["audit", str(path), "--report", str(page), "--csv", str(worklist)]) == 0
    assert "\x1b" not in capsys.readouterr().out
    markup = page.read_text(encoding="utf-8")
    assert "&lt;img src=x&gt;" in markup
    assert not any(tag in markup for tag in ("<img", "<script", "<i>"))
    assert read_rows(worklist)[0]["sku"] == "'=1+1"


def test_the_page_names_no_folder(tmp_path):
    row = {name: cell for name, cell in SOUND_ROW.items() if name != "Cost per item"} | {"Tags": ""}
    paths = [write_export(tmp_path / "shop.csv", [row])]
    page = report_html(audit_exports(paths), paths)
    assert "shop.csv has no Cost per item" in page and str(tmp_path) not in page
