"""`audit --fix`, judged by an import that follows Shopify's documented rules."""

import csv
import io
import json
import random
import re
from collections import Counter

import pytest

from fashionsim import InputError
from fashionsim.audit.faults import BUNDLED_CATALOG
from fashionsim.audit.merchant.repairs import seo_description, without_debris
from fashionsim.audit.merchant.shop_audit import Exports, audit_exports
from fashionsim.cli import main
from tests.audit.stores import CASES, COPY, REAL, SOUND_ROW, needs_real_exports, read_rows, write_export

NAMED = SOUND_ROW | {"Option1 Name": "Size", "Status": "active"}
OF_PRODUCT = re.compile(
    r"title|body \(html\)|description|published.*|status|seo .*|option. (name|linked to)", re.I
)
OF_IMAGE = re.compile(r"image (src|position|alt text)|product image url", re.I)


def cell(row, *names):
    return next((value for key, value in row.items() if key.lower() in names), "")


def imported(shop, file):
    """The shop's rows afterwards. A column that is there overwrites, blank or not, and no variant may go."""

    def handle(row):
        return cell(row, "handle", "url handle")

    def options(row):
        return [cell(row, f"option{n} value") for n in (1, 2, 3)]

    def image(row):
        return cell(row, "image src", "product image url")

    after = [dict(row) for row in shop]
    for name in {handle(row) for row in file}:
        ours, theirs = ([row for row in rows if handle(row) == name] for rows in (after, file))
        assert [options(row) for row in theirs if any(options(row))] == [
            options(r) for r in ours if any(options(r))
        ]
        if any(map(OF_IMAGE.fullmatch, file[0])):
            assert {image(row) for row in theirs} - {""} == {image(row) for row in ours} - {""}
        for row in ours:
            for column in file[0]:
                if OF_PRODUCT.fullmatch(column):
                    source = cell(row, "title") and theirs[0]
                elif OF_IMAGE.fullmatch(column):
                    source = image(row) and next(each for each in theirs if image(each) == image(row))
                else:
                    source = any(options(row)) and next(
                        each for each in theirs if options(each) == options(row)
                    )
                if source:
                    row[column] = source[column]
    return after


def issues(path):
    return Counter((each.rule, each.handle, each.row) for each in audit_exports([path]).issues)


def fixed(tmp_path, rows, write_text=False):
    return Exports([write_export(tmp_path / "export.csv", rows)]).fix(write_text)


@pytest.mark.parametrize("write_text", [False, True])
@pytest.mark.parametrize(
    "export",
    [
        BUNDLED_CATALOG,
        *(pytest.param(REAL / f"{n}.csv", marks=needs_real_exports) for n in ("bicycles", "apparel")),
    ],
    ids=lambda path: path.stem,
)
def test_an_import_removes_what_is_claimed_and_changes_nothing_else(tmp_path, capsys, export, write_text):
    out = tmp_path / "fix.csv"
    assert main(["audit", str(export), "--fix", str(out), *["--write-text"] * write_text]) == 0
    repairs, shop, file = Exports([export]).fix(write_text).repairs, read_rows(export), read_rows(out)
    assert repairs and capsys.readouterr().out.count(" -> ") == len(repairs)
    assert not [name for name in file[0] if re.search("Inventory|Variant Price|SKU", name)]
    assert file[0].keys() >= shop[0].keys() & {"Status", "Published"}

    merged = imported(shop, file)
    before, after = issues(export), issues(write_export(tmp_path / "merged.csv", merged))
    assert before - after == Counter((each.rule, each.product.handle, each.row) for each in repairs)
    assert not after - before
    changed = {
        (line, column)
        for line, (old, new) in enumerate(zip(shop, merged, strict=True), 2)
        for column in old
        if old[column] != new[column]
    }
    assert changed == {(each.row, each.column) for each in repairs}


def test_a_resaved_export_with_the_new_names_gives_a_file_that_shopify_reads(tmp_path):
    first = {
        "TITLE": "Mug",
        "url handle": "mug",
        "Published on online store": "WAHR",
        "Status": "Active",
        "Option1 name": "Colour",
        "Option1 value": "Red",
        "Option1 Linked To": "product.metafields.shopify.color-pattern",
        "Price": "9,5",
        "Compare-at price": "9,5",
        "PRODUCT CATEGORY": "Home & Garden",
        "Color (product.metafields.shopify.color-pattern)": "red; blue",
    }
    second = {"url handle": "mug", "Option1 value": "Blue", "Price": "9,5", "Compare-at price": "12,5"}
    export = write_export(tmp_path / "de.csv", [first, second], "utf-16", delimiter=";")
    assert Exports([export]).fix().text == (
        "URL handle,Title,Published on online store,Status,Option1 name,Option1 value,Option1 Linked To,"
        "Product category,Compare-at price,Color (product.metafields.shopify.color-pattern)\n"
        "mug,Mug,true,active,Colour,Red,product.metafields.shopify.color-pattern,Home & Garden,,red; blue\n"
        "mug,,,,,Blue,,,12.50,\n"
    )


@pytest.mark.parametrize(
    ("others", "mended"),
    [
        (["012345678905", "4006381333931"], True),
        ([], False),
        (["1001", "1002", "012345678905"], False),
        (["012345678905", "4006381333931", "96385074", "36000291453", "36000291454"], False),
    ],
)
def test_a_zero_is_put_back_only_among_gtins(tmp_path, others, mended):
    codes = ["'36000291452", *others]
    rows = [NAMED | {"Handle": f"p{n}", "Variant Barcode": code} for n, code in enumerate(codes)]
    assert ("'036000291452" in fixed(tmp_path, rows).text) == mended


def test_the_barcode_case_mends_the_pen_alone():
    file = Exports([CASES / "barcodes.csv"]).fix()
    assert [(each.product.handle, each.after) for each in file.repairs] == [("pen", "036000291452")]
    assert "no option columns" in file.notes[0]


@pytest.mark.parametrize(
    ("second", "reason"),
    [
        ({"Title": "", "Option1 Value": "S"}, "options are blank or repeated"),
        ({"Title": "", "Option1 Value": ""}, "options are blank or repeated"),
        ({"Title": "Other Shirt"}, "two products have the handle"),
        ({"Title": "", "Option1 Value": "M", "Variant Barcode": "7.4E+11"}, "ruined barcode"),
    ],
)
def test_a_product_that_an_import_would_harm_is_left_out(tmp_path, second, reason):
    rows = [NAMED | {"Variant Barcode": "36000291452"}, NAMED | second, NAMED | {"Handle": "other"}]
    rules = ["duplicate_variant", "missing_option", "shared_handle", "barcode_exponent"]
    file = Exports([write_export(tmp_path / "a.csv", rows)], ignore=rules).fix()
    assert not file.text and reason in file.notes[0] and "Linen Shirt" in file.notes[0]


@pytest.mark.parametrize(
    ("cells", "warned"), [({"Published": "true"}, False), ({"Published": "false"}, True), ({}, True)]
)
def test_an_import_that_could_make_a_draft_active_comes_with_a_warning(tmp_path, cells, warned):
    row = {key: cell for key, cell in NAMED.items() if key not in ("Status", "Published")}
    notes = fixed(tmp_path, [row | cells | {"Variant Compare At Price": "1"}]).notes
    assert any("no Status column" in note for note in notes) == warned


def test_an_option_is_shown_without_its_apostrophe_and_imported_with_it(tmp_path):
    file = fixed(tmp_path, [NAMED | {"Option1 Value": "'-30°", "Variant Compare At Price": "1"}])
    assert file.repairs[0].variant == "-30°" and ",'-30°," in file.text


def test_the_summary_and_the_page_offer_the_repairs(tmp_path, capsys):
    page = tmp_path / "page.html"
    for case, offered in (("barcodes", True), ("options", False)):
        assert main(["audit", str(CASES / f"{case}.csv"), "--report", str(page)]) == 0
        assert ["--fix" in text for text in (capsys.readouterr().out, page.read_text())] == [offered] * 2


def test_a_column_that_one_export_lacks_is_not_blanked(tmp_path):
    first = write_export(tmp_path / "a.csv", [NAMED | {"SEO Title": ""}])
    lacking = {key: cell for key, cell in NAMED.items() if key != "SEO Title"}
    second = write_export(tmp_path / "b.csv", [lacking | {"Handle": "b", "Variant Compare At Price": "1"}])
    file = Exports([first, second]).fix(write_text=True)
    assert [each.product.handle for each in file.repairs] == ["linen-shirt"]
    assert "no SEO Title column" in file.notes[0]


@pytest.mark.parametrize(
    "cells",
    [
        {"Variant Price": "0", "Variant SKU": "", "Variant Inventory Qty": "-1", "Handle": "copy-of-shirt"},
        {"Variant Compare At Price": "20", "Cost per item": "40"},
        {"Body (HTML)": f"{COPY}<script src='size-guide.js'></script>"},
        {"Body (HTML)": "a" * 58 + "&lt;br&gt;"},
        {"Body (HTML)": "", "SEO Description": ""},
        {"Status": "archived", "Variant Compare At Price": "20"},
    ],
)
def test_nothing_is_invented(tmp_path, capsys, cells):
    export, out = write_export(tmp_path / "a.csv", [NAMED | cells]), tmp_path / "fix.csv"
    assert main(["audit", str(export), "--fix", str(out), "--write-text", "--json"]) == 0
    printed, told = capsys.readouterr()
    assert json.loads(printed)["products"] == 1 and "was not written" in told and not out.exists()


@pytest.mark.parametrize(
    ("markup", "clean"),
    [
        ('<meta charset="utf-8"><p><font>Tea</font><o:p></o:p></p>', "<p>Tea</p>"),
        ('<p data-mce-fragment="1" class="a" data-mce-style="b">Tea</p>', '<p class="a">Tea</p>'),
        ('<p style="mso-font: &quot;A&quot;; color: red">Tea</p>', '<p style="color: red">Tea</p>'),
        ("<b style='mso-bidi-font-weight: normal'>Tea</b>", "<b>Tea</b>"),
        ("<!--[if gte mso 9]><xml></xml><![endif]-->Tea<style><!-- --></style><style></style>", "Tea"),
        ('<meta charset="utf-8"><font color="white">Tea</font>', '<font color="white">Tea</font>'),
        ('<a style="color: red; mso-x: y" href="/t">Tea</a>', '<a style="color: red;" href="/t">Tea</a>'),
        *(
            (kept, kept)
            for kept in (
                "<style>.sizes td {padding: 0}</style>Tea",
                "&lt;p onclick=x&gt;Tea &lt;script&gt;",
                "<xml>Tea, never closed",
                "Tea &amp; 3 &lt; 4",
                "&lt;p&gt;Tea&amp;nbsp;&amp;amp; cake&lt;br /&gt;&lt;/p&gt;",
                '<style>p.p1 {margin: 0}</style><p class="p1">Tea</p>',
                '<style>[data-mce-x] {display: none}</style><p data-mce-x="1">Cost 4</p>',
                '<font face="Wingdings">J</font>',
                "<xml>Tea</xml>",
                '<meta itemprop="brand" content="Alder">Tea',
                '<meta name="viewport" content="width=400">Tea',
                '<textarea><meta charset="utf-8"></textarea>',
                '<img alt="the <font> tag" src="a.png">',
                '<img alt="set data-mce-x=1 here" src="a.png">',
                """<p style="background: url('a;mso-b:c.png')">Tea</p>""",
                '&l<meta charset="utf-8">t;',
                '<pre><meta charset="utf-8">\nTea</pre>',
                "Tea<!--[if gte mso 9]> never closed",
            )
        ),
    ],
)
def test_debris_goes_and_the_rest_stays(markup, clean):
    assert without_debris(markup) == clean


def test_an_seo_description_is_the_opening_of_the_description():
    assert seo_description(f"<p><b>{COPY[:-1]}</b>.</p><p>{COPY}</p>") == COPY
    assert seo_description("word " * 50) == "word " * 31 + "word…"


@pytest.mark.parametrize(
    "hidden",
    [
        '<font color="#FFFFFF">Cost 4</font>',
        '<div style="display: none"><p hidden>Cost</p> 4</div>',
        '<span style="color: rgb(255, 255, 255)">Cost 4</span>',
        '<span style="font-size:0px">Cost 4</span>',
        '<p class="visually-hidden">Cost 4</p>',
        "<template>Cost 4</template><script>4</script>",
    ],
)
def test_an_seo_description_does_not_publish_hidden_text(hidden):
    shown = '<p style="color: #333; background-color: white; font-size: 0.9em">Tea.</p>'
    assert seo_description(hidden + shown) == "Tea."


def test_an_seo_description_is_not_written_in_doubt():
    assert seo_description('<style>.a {display: none}</style>Tea <i class="a">Cost 4</i>') == ""
    assert seo_description("&lt;p&gt;Tea&lt;/p&gt;") == ""


def test_deliberate_markup_is_reported_and_not_repaired():
    exports = Exports([CASES / "deliberate_markup.csv"])
    reported = [each.handle for each in exports.audit().issues if each.rule == "markup_debris"]
    assert reported == ["course", "mug", "jug"] and not exports.fix().text


def test_commas_and_a_line_break_in_a_description_are_read():
    assert audit_exports([CASES / "commas_in_markup.csv"]).products == 2


def test_an_export_that_ends_in_mid_row_is_refused(tmp_path, capsys):
    assert main(["audit", str(CASES / "cut_short.csv"), "--fix", str(tmp_path / "fix.csv")]) == 2
    assert "row 4: the file is cut short" in capsys.readouterr().err
    assert not (tmp_path / "fix.csv").exists()


def products_written(path, content):
    """The filled cells of each product in the import file, or None if the export is refused."""
    path.write_bytes(content)
    try:
        text = Exports([path]).fix(write_text=True).text
    except InputError:
        return None
    products = {}
    for row in csv.DictReader(io.StringIO(text)):
        if filled := {key: value for key, value in row.items() if value and "handle" not in key.lower()}:
            products.setdefault(cell(row, "handle", "url handle"), []).append(filled)
    return products


def whole_case():
    cut = (CASES / "cut_short.csv").read_bytes()
    header, rest = cut.split(b"\n", 1)
    first = f"cup,Café cup,<meta charset=utf-8>{'é' * 60},true,Size,S,C-S,9.00,,,active\n".encode()
    return header + b"\n" + first + rest + "rge,T-L,20.00,,,\ntee,,,,,Très grand,T-XL,20.00,,,\n".encode()


def test_no_cut_inside_a_row_changes_what_is_written_for_a_product(tmp_path):
    content, path = whole_case(), tmp_path / "export.csv"
    whole = products_written(path, content)
    assert [len(rows) for rows in whole.values()] == [1, 4]
    loaded = 0
    for end in range(content.index(b"\n"), len(content)):
        if content[end - 1 : end] != b"\n" and (written := products_written(path, content[:end])):
            assert written.items() <= whole.items(), content[:end]
            loaded += 1
    assert loaded


@needs_real_exports
@pytest.mark.parametrize("name", ["apparel", "jewelery", "new_headers"])
def test_nor_does_a_cut_of_a_real_export(tmp_path, name):
    content, path = (REAL / f"{name}.csv").read_bytes(), tmp_path / "export.csv"
    whole = products_written(path, content.rstrip() + b"\n")
    for end in random.Random(0).sample(range(1, len(content)), 20):
        if content[end - 1] not in b"\r\n":
            assert (products_written(path, content[:end]) or {}).items() <= whole.items()


@pytest.mark.parametrize("ending", [b"rge,T-L,20.00,,,", b"\n", b",,,,,\n"])
def test_a_doubtful_ending_is_read_and_its_product_held_back(tmp_path, ending):
    content = whole_case()
    (tmp_path / "a.csv").write_bytes(content[: content.index(b"rge,")] + ending)
    file = Exports([tmp_path / "a.csv"]).fix()
    assert [each.product.handle for each in file.repairs] == ["cup"]
    assert "cut short" in file.notes[0] and file.notes[0].endswith("Tee")


def sized(*products, ending="kg"):
    """An export with no final line break, in which each product has the given sizes and a repair to make."""
    lines = [
        "Handle,Title,Option1 Name,Option1 Value,Variant Price,Variant Compare At Price,Variant Weight Unit"
    ]
    for at, sizes in enumerate(products):
        first, *others = sizes.split("/")
        lines.append(f"p{at},P{at},{'Title' if first == 'Default Title' else 'Size'},{first},9,1,kg")
        lines += [f"p{at},,,{size},9,1,kg" for size in others]
    return ("\n".join(lines).removesuffix("kg") + ending).encode()


@pytest.mark.parametrize(
    ("content", "is_whole"),
    [
        (sized("S/M", "Default Title"), True),
        (sized("S/M/L", "S/M/L"), True),
        (sized("S/M/L", "S/M"), False),
        (sized("S/M", "S/M/L", "S/M"), False),
        (sized("S/M/L", "Red/Blue"), False),
        (sized("S/M/L", "S/M/L", ending="k"), False),
        (sized("S/M/L", "S/M/L", ending=""), False),
    ],
)
def test_with_no_final_line_break_only_a_product_that_may_go_on_is_held_back(tmp_path, content, is_whole):
    *others, last = products_written(tmp_path / "a.csv", content + b"\n")
    assert list(products_written(tmp_path / "b.csv", content)) == [*others, *[last] * is_whole]


def test_a_sorted_sheet_with_no_final_line_break_is_repaired(tmp_path):
    header, *rows = sized("S/M", "S/M", "Default Title").splitlines()
    content = b"\n".join([header, *(rows[at] for at in (0, 2, 1, 3, 4))])
    assert list(products_written(tmp_path / "a.csv", content)) == ["p0", "p1", "p2"]


COLOUR = "Color (product.metafields.shopify.color-pattern)"
LINKED = NAMED | {
    "Variant Compare At Price": "1",
    "Option1 Linked To": "product.metafields.shopify.color-pattern",
    "Product Category": "Apparel & Accessories",
    COLOUR: "red",
    "Care (product.metafields.custom.care)": "Wash cold",
}


def test_a_linked_option_brings_its_columns_for_every_product(tmp_path):
    plain = LINKED | {"Handle": "b", "Option1 Linked To": "", "Product Category": "Toys", COLOUR: "blue"}
    rows = list(csv.DictReader(io.StringIO(fixed(tmp_path, [LINKED, plain]).text)))
    carried = [(row["Product Category"], row[COLOUR]) for row in rows]
    assert carried == [("Apparel & Accessories", "red"), ("Toys", "blue")]
    assert not any("care" in heading for heading in rows[0])
    assert "Category" not in fixed(tmp_path, [plain]).text


@pytest.mark.parametrize("lacking", ["Product Category", COLOUR])
def test_a_linked_option_without_its_columns_is_held_back(tmp_path, lacking):
    file = fixed(tmp_path, [{key: value for key, value in LINKED.items() if key != lacking}])
    assert not file.text and "linked to" in file.notes[0]
