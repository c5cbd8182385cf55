"""The right answers on exports that real shops made."""

import lzma
from pathlib import Path

import pytest
from pytest import approx

from fashionsim.core.errors import InputError
from fashionsim.history.loader import load_scenario
from fashionsim.importing import ledger
from fashionsim.importing.create import create_shop
from fashionsim.importing.request import Request

DATA = Path(__file__).parents[3] / "shared" / "data"
MAX_LINES = 25_000
pytestmark = pytest.mark.skipif(not DATA.is_dir(), reason="needs the real exports")


@pytest.fixture
def imported(tmp_path):
    def unpack(name):
        path = tmp_path / f"{Path(name).name}.csv"
        header, *lines = lzma.decompress((DATA / f"{name}.csv.xz").read_bytes()).splitlines(keepends=True)
        path.write_bytes(header + b"".join(lines[-MAX_LINES:]))
        return path

    def run(sales, *products, **options):
        said = create_shop(tmp_path / "shop", Request([unpack(sales)], [*map(unpack, products)], **options))
        shop = load_scenario(tmp_path / "shop")
        return shop, dict(zip(shop.products.ids, shop.sales.sum(axis=0), strict=True)), "\n".join(said)

    return run


def test_shopify(imported):
    shop, sold, said = imported("sales/shopify_orders", "sales/shopify_products", "sales/shopify_inventory")
    assert sold["PeePad_XL"] == 1416 and len(shop.sales) == 34
    assert "40 lines cancelled, in 35 orders" in said and "208 lines of tips" in said
    assert shop.products.cost[shop.products.ids.index("CCBD-STRP-000S")] == 6.55
    assert shop.products.cost_assumed.mean() < 0.1
    assert "shopify_inventory.csv: none of its SKUs" in said and not len(shop.counts.units)


def test_square(imported):
    _, sold, said = imported("sales/square_items")
    assert sold["GARLIC NAN"] == 515 and "222 lines voided" in said


def test_a_pharmacys_wide_table(imported):
    shop, sold, _ = imported("sales/pharmacy_wide")
    assert len(sold) == 8 and sold["N02BE"] == approx(63_005.4, abs=0.05)
    assert str(shop.first_date) == "2014-01-02"


def test_a_bakerys_lines_with_no_header(imported):
    with pytest.raises(InputError, match="--column date=1 --column product=4"):
        imported("sales/bakery_no_header")
    assert imported("sales/bakery_no_header", columns=[("date", "1"), ("product", "4")])[1]["Coffee"] == 5471


def test_a_wholesalers_last_weeks_in_several_batches(imported, monkeypatch):
    monkeypatch.setattr(ledger, "_BATCH", 6_000)
    _, sold, said = imported("open/online_retail_lines")
    assert sold["23843"] == 0 and "25,000 lines" in said and "POST" not in sold
