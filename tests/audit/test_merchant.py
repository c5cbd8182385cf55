"""What counts as a fault in a real shop, and the order in which a merchant is told."""

import json
import shutil
from pathlib import Path

import pytest

import fashionsim
from fashionsim import InputError
from fashionsim.agent import replay
from fashionsim.agent.transcript import read
from fashionsim.audit.merchant.rules import SHOP_RULES
from fashionsim.audit.merchant.shop_audit import ADVICE, audit_exports
from fashionsim.cli import main
from tests.audit.stores import CASES, COPY, SOUND_ROW, TASKS, read_rows, write_export

STORED = Path(__file__).parents[1] / "stored"
CUT = "Handle,Title,Body (HTML),Variant SKU,Variant Price\nmug,Mug,"


def found(path, **options):
    return [(each.rule, each.handle, each.row) for each in audit_exports([path], **options).issues]


def written(tmp_path, text):
    (path := tmp_path / "export.csv").write_text(text, encoding="utf-8")
    return path


@pytest.mark.parametrize(
    ("name", "issues"),
    {
        "archived": [("unpublished_product", "cap", 4)],
        "untracked": [("negative_stock", "cap", 3)],
        "preorder": [],
        "pack_sizes": [],
        "barcodes": [
            ("copied_title", "mug-copy", 6),
            ("duplicate_barcode", "cap", 3),
            ("bad_barcode", "pen", 4),
            ("bad_barcode", "bag", 5),
            ("sku_exponent", "mug-copy", 6),
        ],
        "barcodes_plural": [("barcode_exponent", "mug", 2)],
        "options": [
            ("missing_option", "tee", 3),
            ("missing_option", "tee", 4),
            ("duplicate_variant", "tee", 5),
        ],
        "same_handle_other_title": [("zero_price", "cap", 4), ("shared_handle", "mug", 3)],
        "same_handle_same_title": [("duplicate_variant", "mug", 3)],
    }.items(),
)
def test_each_case(name, issues):
    assert found(CASES / f"{name}.csv") == issues


def test_archived_products_are_counted_and_can_be_brought_back(capsys):
    assert main(["audit", str(CASES / "archived.csv")]) == 0
    assert "1 archived product was left out" in capsys.readouterr().err
    assert main(["audit", str(CASES / "archived.csv"), "--include-archived", "--json"]) == 0
    out, err = capsys.readouterr()
    rules = [issue["rule"] for issue in json.loads(out)["issues"]]
    assert rules == ["unpublished_product", "duplicate_sku", "zero_price"] and "left out" not in err


@pytest.mark.parametrize(
    ("text", "row"),
    [
        ((CASES / "unquoted_newline.csv").read_text(), 2),
        ("Handle,Title,Body (HTML),Price\ncap,Cap,,9\nmug,Mug,A mug.\n\nSturdy.\nBlue, or red,9\n", 3),
        ("Handle,Title,Body (HTML),SKU,Price\nmug,Mug,Colours:\nblue,M-1,9\n", 2),
        ("Title,URL handle,Description,Vendor,Price\nMug,mug,A mug.\nSturdy.,Alder,9\n", 2),
        ("Handle,Title,Price,SEO Description,Status\nmug,Mug,9,A mug.\nIt is sturdy.,active\n", 2),
        # Commas in the text make a piece whole, or too long; a spreadsheet pads them all.
        (f"{CUT}<p>A mug.</p>\n<p>Blue, red, or white.</p>,M-1,9\n", 2),
        (f"{CUT}A mug, plain\nSturdy,M-1,9\n", 2),
        (f"{CUT}A mug,,\nSturdy,M-1,9,,\n", 2),
        ("Handle,Title,Vendor,SKU,Price\nmug,Mug,Alder\nltd,M-1,9\n", 2),
        ("Handle,Title,Price,Body (HTML)\nmug,Mug,9,A mug\nFor tea, or coffee\n", 2),
    ],
)
def test_a_line_break_outside_quotes_is_refused(tmp_path, text, row):
    with pytest.raises(InputError, match=f"row {row}: .*quotes are missing") as caught:
        audit_exports([written(tmp_path, text)])
    assert len(caught.value.problems) == 1


def test_a_cut_row_is_named_though_its_end_has_too_many_commas(tmp_path):
    with pytest.raises(InputError, match=r"row 2: .*quotes are missing"):
        audit_exports([written(tmp_path, f"{CUT}A mug.\nBlue, red, green, or white.,M-1,9\n")])


def test_rows_that_only_lack_their_last_blanks_are_read(tmp_path):
    text = "Handle,Title,Price,Tags,Vendor,Type\nmug,Mug,9,a\nBig Cap,Cap,0,b\npen,Pen,9,c\n"
    assert found(written(tmp_path, text)) == [("zero_price", "Big Cap", 3), ("bad_handle", "Big Cap", 3)]
    unpriced = "Handle,Title,Vendor,SKU,Price\nmug,Mug,Alder,1001\ncap,Cap,Alder,1002\n"
    assert found(written(tmp_path, unpriced)) == [("zero_price", "mug", 2), ("zero_price", "cap", 3)]


@pytest.mark.parametrize(
    ("cells", "rules"),
    [
        ({"Status": "UNLISTED", "Published": "false"}, []),
        ({"Status": "active", "Published": "false"}, ["unpublished_product"]),
        ({"Status": "draft", "Published": "false"}, ["draft_product"]),
        ({"Variant Inventory Qty": "-1", "Continue selling when out of stock": "CONTINUE"}, []),
        ({"Variant Inventory Qty": "-1", "Continue selling when out of stock": "TRUE"}, []),
        ({"Variant Inventory Qty": "-1", "Continue selling when out of stock": "DENY"}, ["negative_stock"]),
        ({"Variant Inventory Qty": "-1", "Inventory tracker": ""}, []),
        ({"Variant Inventory Qty": "-1", "Inventory tracker": "Not tracked"}, []),
        ({"Variant SKU": "", "Gift Card": "true"}, []),
        ({"Option1 Name": ""}, ["missing_option"]),
        ({"Option1 Name": "", "Option1 Value": "Default Title"}, []),
        ({"Title": "Linen Shirt (Copy) - Blue"}, ["copied_title"]),
        ({"Variant Barcode": "4006381333931|36000291452"}, ["bad_barcode"]),
        ({"Variant Barcode": "4006381333931 36000291452"}, ["bad_barcode"]),
        ({"Title": "Copy of Linen Shirt"}, ["copied_title"]),
        ({"Title": "Linen Shirt (Kopie)"}, ["copied_title"]),
        ({"Title": "Copy Paper (copy shop grade)"}, []),
        ({"Variant SKU": "12E45"}, []),
        *(
            ({"Variant Barcode": code}, [])
            # The shop's own codes, then an EAN-8, a UPC-E, an EAN-13, a GTIN-14 and a list.
            for code in [
                "1234",
                "36000291453",
                "AB-123456789",
                "96385074",
                "04252614",
                "4006381333931",
                "10036000291459",
            ]
        ),
        ({"Variant Barcode": "upc:036000291452; 4006381333931"}, []),
        ({"Variant Barcode": "036000291452;0036000291452"}, []),
        ({"Variant Barcode": "4006381333931; 36000291452"}, ["bad_barcode"]),
        ({"Variant Barcode": "4006381333931, 7,41361E+11"}, ["barcode_exponent"]),
        ({"Variant Barcode": "96385075"}, ["bad_barcode"]),
    ],
)
def test_what_is_a_fault_and_what_is_not(tmp_path, cells, rules):
    assert [rule for rule, *_ in found(write_export(tmp_path / "a.csv", [SOUND_ROW | cells]))] == rules


@pytest.mark.parametrize(
    ("variants", "outliers"),
    [
        ([("S", 1000, 4), ("M", 5000, 20), ("L", 10000, 400)], 1),
        ([("S", 200, 20), ("M", 210, 20), ("L", 220, 200)], 1),
        ([("250 g", 0, 4), ("1 kg", 0, 14), ("5 kg", 0, 60)], 0),
        ([("30ml", 0, 4), ("1,000 ml", 0, 90), ("6 x 1 l", 0, 480)], 0),
        ([("Red", 0, 5), ("Blue", 0, 5), ("All (6 Pack)", 0, 22)], 0),
        ([("Red", 0, 5), ("Blue", 0, 5), ("Box of 2", 0, 50)], 1),
        ([("1", 0, 1), ("20", 0, 20), ("100", 0, 100)], 0),
        ([("41", 0, 90), ("42", 0, 90), ("43", 0, 900)], 1),
        ([("2", 0, 50), ("4", 0, 50), ("14", 0, 400)], 1),
        ([("Sample", 10, 2), ("Bag", 250, 12), ("Sack", 1000, 40)], 0),
        ([("5x7", 0, 8), ("12x16", 0, 30), ("24x36", 0, 120)], 0),
        ([("500g", 0, 3), ("2x500g", 0, 6), ("12x500g", 0, 33)], 0),
        ([("Single", 0, 3), ("Pair", 0, 6), ("Dozen", 0, 33)], 0),
        ([("10 capsules", 0, 3), ("30 capsules", 0, 8), ("180 capsules", 0, 40)], 0),
        ([("1/4 lb", 0, 5), ("1/2 lb", 0, 9), ("5 lb", 0, 70)], 0),
        ([("3 months", 0, 20), ("18 months", 0, 18), ("24 months", 0, 18)], 0),
        ([("100 g tin", 0, 30), ("500 g", 0, 20), ("1 kg", 0, 38)], 0),
    ],
)
def test_a_price_may_follow_the_amount(tmp_path, variants, outliers):
    names = ("Option1 Value", "Variant Grams", "Price")
    rows = [{"Handle": "a", "Title": "A"} | dict(zip(names, each, strict=True)) for each in variants]
    assert [rule for rule, *_ in found(write_export(tmp_path / "a.csv", rows))] == [
        "price_outlier"
    ] * outliers


@pytest.mark.parametrize(("right", "slip", "row"), [(4, 40, 2), (20, 2, 3), (20, 200, 3), (40, 4, 4)])
def test_the_pack_with_the_slip_is_named(tmp_path, right, slip, row):
    text = (CASES / "pack_sizes.csv").read_text().replace(f",{right}\n", f",{slip}\n")
    assert found(written(tmp_path, text)) == [("price_outlier", "oats", row)]


def test_handles_that_differ_only_in_case_are_shared(tmp_path):
    assert ("shared_handle", "Mug", 3) in found(written(tmp_path, "Handle,Title,Price\nmug,A,9\nMug,B,9\n"))


@pytest.mark.parametrize("none", ["N/A", "0", "'000000000000", "-", "Does not apply"])
def test_a_stand_in_for_no_barcode_is_no_duplicate(tmp_path, none):
    assert found(written(tmp_path, f"Handle,Title,Price,Barcode\na,A,9,{none}\nb,B,9,{none}\n")) == []


def test_each_of_two_equal_wrong_cells_is_named(tmp_path):
    with pytest.raises(InputError, match=r"(?s)row 2, column Price.*row 3, column Price"):
        found(written(tmp_path, "Handle,Title,Price\na,A,free\nb,B,free\n"))


def test_text_is_no_flag():
    with pytest.raises(InputError, match="include_archived must be True or False"):
        found(CASES / "archived.csv", include_archived="False")


def test_codes_are_the_same_behind_any_zeros_but_not_when_rounded(tmp_path):
    text = (
        "Handle,Title,SKU,Price,Barcodes\na,A,1.2E+11,9,036000291452\nb,B,1.2E+11,9,77;0036000291452\n"
        "c,C,C,9,7.4E+11\nd,D,D,9,7.4E+11\n"
    )
    repeated = [each for each in found(written(tmp_path, text)) if each[0].startswith("duplicate")]
    assert repeated == [("duplicate_barcode", "b", 3)]


def test_an_episode_refuses_a_shared_handle():
    with pytest.raises(InputError, match=r"row 3, column Handle: 'mug' is already the product at .*row 2"):
        fashionsim.make("full_store_audit", catalog=CASES / "same_handle_other_title.csv")


def shop(tmp_path):
    def product(name, **cells):
        own = {"Handle": name.lower(), "Title": name, "Variant SKU": f"{name}-1", "Variant Barcode": ""}
        return SOUND_ROW | own | cells

    rows = [
        product("Draft", Status="draft", **{"Variant Price": "0"}),
        product("Slow", Tags="", **{"Variant Inventory Qty": "-1"}),
        product("Fast", Tags="", **{"Variant Inventory Qty": "-2", "Option1 Value": "Large"}),
        product("Named", **{"Variant Inventory Qty": "-3"}),
    ]
    return write_export(tmp_path / "export.csv", rows)


def test_on_sale_comes_before_draft_and_then_severity(tmp_path):
    order = [f"{handle} {rule}" for rule, handle, _ in found(shop(tmp_path))]
    assert order == [
        *(f"{handle} negative_stock" for handle in ("slow", "fast", "named")),
        *("slow no_tags", "fast no_tags", "draft zero_price", "draft draft_product"),
    ]


def test_recent_sales_rank_within_a_severity(tmp_path, capsys):
    header = "Date,SKU,Item,Qty,Price\n"
    (old := tmp_path / "old.csv").write_text(
        f"{header}2024-01-05,Slow-1,Slow,99,30\n2024-05-20,,Named - S,1,30\n"
    )
    (new := tmp_path / "new.csv").write_text(f"{header}2024-06-01,Fast-1,Fast,2,30\n2024-06-02,X,Gone,1,10\n")
    worklist = tmp_path / "work.csv"
    assert main(["audit", str(shop(tmp_path)), "--sales", str(old), str(new), "--csv", str(worklist)]) == 0
    out, err = capsys.readouterr()
    rows = read_rows(worklist)
    assert [(row["handle"], float(row["revenue"])) for row in rows[:4]] == [
        ("fast", 60),
        ("named", 30),
        ("slow", 0),
        ("fast", 60),
    ]
    assert "90% of the recent sales were matched" in err
    assert "1. Fast (Large), row 4, recent sales 60: the stock is -2.\n     Count it" in out
    assert [rows[0][name] for name in ("title", "variant", "action")] == [
        "Fast",
        "Large",
        ADVICE["negative_stock"][1],
    ]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ([], "or --live"),
        (["a.csv", "--live"], "not both"),
        (["--live", "--fix", "b.csv"], "--fix needs an export"),
        (["a.csv", "--write-text"], "goes with --fix"),
        (["a.csv", "--day-first"], "go with --sales"),
        (["a.csv", "--fix", "a.csv"], "is an input"),
    ],
)
def test_flags_that_do_not_go_together(tmp_path, monkeypatch, capsys, flags, cause):
    monkeypatch.chdir(tmp_path)
    assert main(["audit", *flags]) == 2
    assert cause in capsys.readouterr().err


def test_every_rule_has_advice_and_is_in_the_manual():
    manual = (Path(__file__).parents[2] / "docs" / "audit.md").read_text(encoding="utf-8")
    assert ADVICE.keys() == SHOP_RULES.keys()
    assert [rule for rule in SHOP_RULES if f"`{rule}`" not in manual] == []


def test_the_page_fits_a_phone_and_prints_every_row(tmp_path):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    long = "Unbroken" * 12
    rows = [
        SOUND_ROW
        | {"Handle": f"p{n}", "Title": f"{long} {n}", "Variant SKU": long, "Tags": "", "Body (HTML)": COPY}
        | {"Variant Barcode": "", "Status": "active" if n < 20 else "archived" if n < 22 else "draft"}
        for n in range(532)
    ]
    report = tmp_path / "page.html"
    export = write_export(tmp_path / "a.csv", rows)
    assert main(["audit", str(export), "--report", str(report), "--include-archived"]) == 0
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium).new_page(
            viewport={"width": 360, "height": 700}
        )
        page.goto(report.as_uri())
        too_wide = (
            "[...document.querySelectorAll('html, section')].filter(e => e.scrollWidth > e.clientWidth)"
        )
        assert page.evaluate(f"{too_wide}.length") == 0
        shown = "[...document.querySelectorAll('%s li')].filter(e => e.offsetHeight).length"
        assert page.evaluate(shown % "#no_tags") == 12
        page.click("#no_tags label")
        assert page.evaluate(shown % "#no_tags") == 20
        page.emulate_media(media="print")
        assert page.evaluate(shown % "#draft-no_tags") == 510


@pytest.mark.parametrize("name", [*TASKS, "full_store_audit.random"])
def test_a_bundled_task_plays_as_its_stored_transcript(name):
    transcript = read(path := STORED / f"{name}.format1.jsonl")
    env = fashionsim.make(transcript.header.task)
    observation = env.reset(seed=transcript.header.seed)
    for step in transcript.steps:
        assert observation.to_text(catalog=step.step == 0) == step.observation
        observation = env.step(step.action)
    assert replay(path) == {"steps": len(transcript.steps)} | transcript.ending.figures
