"""Random sales, written as each kind of system exports them, come back with the same units and takings."""

import csv
import datetime
import random
from collections import Counter
from typing import NamedTuple

import pytest
from pytest import approx

from tests.importing.shops import run

GOODS = {
    "A-1": ("Blue mug", 12.0),
    "B-2": ("Linen apron", 35.5),
    "C-3": ("Oak spoon", 4.5),
    "D-4": ("Tea towel", 9.0),
}
BUYER, EMAIL = "Zelda Quill", "zelda@example.com"
SHIPPING, VAT = 4.8, 0.2


class Line(NamedTuple):
    sku: str
    name: str
    listing: int
    units: int
    price: float
    gross: float
    discount: float
    net: float
    tax: float


class Order(NamedTuple):
    number: int
    at: datetime.datetime
    lines: list[Line]
    is_cancelled: bool

    def sum(self, field):
        return round(sum(getattr(line, field) for line in self.lines), 2)

    @property
    def total(self):
        return round(self.sum("net") + self.sum("tax") + SHIPPING, 2)


def random_orders(rng, has_discounts):
    for number in range(1001, 1041):
        share, lines = rng.choice([0, 0, 0.1, 0.2]) * has_discounts, []
        for sku in rng.sample(sorted(GOODS), rng.randint(1, 3)):
            (name, price), units = GOODS[sku], rng.randint(1, 4)
            gross, off = price * units, round(price * units * share, 2)
            net = round(gross - off, 2)
            lines.append(
                Line(sku, name, 77_000 + ord(sku[0]), units, price, gross, off, net, round(net * VAT, 2))
            )
        at = datetime.datetime(2025, 3, 5, 9) + datetime.timedelta(
            (number - 1001) // 2, rng.randrange(30_000)
        )
        yield Order(number, at, lines, rng.random() < 0.15)


def taxed(amount):
    return round(amount * (1 + VAT), 2)


def shopify(order, scale=lambda amount: amount):
    subtotal = scale(order.sum("net"))
    tax = round((order.sum("net") + SHIPPING) * VAT, 2)
    total = round(order.sum("net") + SHIPPING + tax, 2)
    of_order = {
        "Financial Status": "voided" if order.is_cancelled else "paid",
        "Currency": "GBP",
        "Subtotal": subtotal,
        "Shipping": scale(SHIPPING),
        "Taxes": tax,
        "Total": total,
        "Discount Amount": scale(order.sum("discount")),
        "Billing Name": BUYER,
    }
    for at, line in enumerate(order.lines):
        yield (
            {"Name": f"#{order.number}", "Email": EMAIL}
            | {key: "" if at else value for key, value in of_order.items()}
            | {
                "Created at": f"{order.at} +0100",
                "Lineitem quantity": line.units,
                "Lineitem name": line.name,
                "Lineitem price": scale(line.price),
                "Lineitem sku": line.sku,
                "Lineitem discount": 0,
                "Lineitem fulfillment status": "restocked" if order.is_cancelled else "fulfilled",
            }
        )


def shopify_with_tax_included(order):
    return shopify(order, taxed)


def etsy(order):
    for at, line in enumerate(order.lines * (not order.is_cancelled)):
        yield {
            "Sale Date": f"{order.at:%m/%d/%y}",
            "Item Name": line.name,
            "Buyer": BUYER,
            "Quantity": line.units,
            "Price": line.price,
            "Discount Amount": 0 if at else order.sum("discount"),
            "Shipping Discount": 0,
            "Order Shipping": 0 if at else SHIPPING,
            "Order Sales Tax": order.sum("tax"),
            "Item Total": line.gross,
            "Currency": "USD",
            "Transaction ID": f"{order.number}{at}",
            "Listing ID": line.listing,
            "Order ID": order.number,
            "Variations": f"Personalization:For {BUYER}",
            "Order Type": "online",
            "Listings Type": "listing",
            "Payment Type": "online_cc",
            "SKU": "",
        }


def ebay_orders(order):
    def row(line, is_whole):
        return {
            "Sales Record Number": order.number,
            "Order Number": f"12-{order.number}",
            "Buyer Name": BUYER,
            "Item Number": line and line.listing,
            "Item Title": line and line.name,
            "Custom Label": "",
            "Quantity": line.units if line else order.sum("units"),
            "Sold For": f"${line.price if line else order.sum('net'):.2f}",
            "Shipping And Handling": f"${SHIPPING}" * is_whole,
            "eBay Collected Tax": f"${order.sum('tax')}" * is_whole,
            "Total Price": f"${order.total}" * is_whole,
            "Sale Date": f"{order.at:%b-%d-%y}",
        }

    if not order.is_cancelled:
        yield from [row(None, True)] * (len(order.lines) > 1)
        yield from (row(line, len(order.lines) == 1) for line in order.lines)


def ebay_transactions(order):
    def row(kind, amount, line=None):
        return {
            "Transaction creation date": f"{order.at:%b %d, %Y}",
            "Type": kind,
            "Order number": order.number,
            "Buyer name": BUYER,
            "Net amount": round(amount, 2),
            "Payout status": "Funds sent",
            "Item ID": line.listing if line else "--",
            "Item title": line.name if line else "--",
            "Custom label": "--",
            "Quantity": line.units if line else "--",
            "Item subtotal": line.net if line else "--",
            "Shipping and handling": SHIPPING if line else "--",
            "Transaction currency": "USD",
            "Description": "--",
        }

    yield from (row("Order", 0.87 * line.net + 4, line) for line in order.lines * (not order.is_cancelled))
    yield from (row("Shipping label", -4), row("Payout", -20), row("Hold", -3))


def lightspeed_x(order):
    def row(kind, figures, details, sku="", status=""):
        units, net, tax, discount = map(figures, ("units", "net", "tax", "discount"))
        return {
            "Date": order.at,
            "Receipt Number": order.number,
            "Line Type": kind,
            "Customer Name": BUYER,
            "Quantity": units,
            "Subtotal": net,
            "Sales Tax": tax,
            "Discount": discount,
            "Total": net and round(net + tax, 2),
            "Details": details,
            "Status": status,
            "Sku": sku,
        }

    yield row("Sale", order.sum, "Several", status="VOIDED" if order.is_cancelled else "CLOSED")
    yield from (row("Sale Line", line._asdict().get, line.name, line.sku) for line in order.lines)
    yield row("Payment", {}.get, "Cash")


def lightspeed_r(order):
    for line in order.lines * (not order.is_cancelled):
        yield {
            "ID": order.number,
            "Date": order.at,
            "Description": line.name,
            "Qty": line.units,
            "Retail": f"${line.price:.2f}",
            "Subtotal": f"${line.gross:.2f}",
            "Discount": f"${line.discount:.2f}",
            "Tax": f"${line.tax:.2f}",
            "Total": f"${line.net + line.tax:.2f}",
            "Customer": BUYER,
        }


def toast(order):
    for line in order.lines:
        yield {
            "Location": "Main",
            "Order Id": order.number,
            "Order #": order.number % 7,
            "Server": BUYER,
            "Order Date": f"{order.at:%m/%d/%y %I:%M %p}",
            "Item Id": line.listing,
            "SKU": "",
            "PLU": "",
            "Menu Item": line.name,
            "Sales Category": "Food",
            "Gross Price": line.gross,
            "Discount": line.discount,
            "Net Price": line.net,
            "Qty": f"{line.units}.0",
            "Tax": line.tax,
            "Void?": str(order.is_cancelled).lower(),
        }


def square(order):
    for line in order.lines * (not order.is_cancelled):
        yield {
            "Date": order.at.date(),
            "Time": order.at.time(),
            "Item": line.name,
            "Qty": line.units,
            "Price Point Name": "Regular",
            "SKU": line.sku,
            "Gross Sales": f"${line.gross:.2f}",
            "Discounts": f"-${line.discount:.2f}",
            "Net Sales": f"${line.net:.2f}",
            "Tax": f"${line.tax:.2f}",
            "Transaction ID": order.number,
            "Event Type": "Payment",
            "Customer Name": BUYER,
            "Unit": "ea",
        }


def loyverse(order):
    for line in order.lines:
        yield {
            "Date": f"{order.at:%d/%m/%Y %H:%M}",
            "Receipt number": f"1-{order.number}",
            "Receipt type": "Sale",
            "SKU": line.sku,
            "Item": line.name,
            "Variant": "",
            "Quantity": f"{line.units}.000",
            "Gross sales": f"{line.gross:.2f}",
            "Discounts": line.discount,
            "Net sales": line.net,
            "Cost of goods": line.units * 2,
            "Customer contacts": EMAIL,
            "Status": "Cancelled" if order.is_cancelled else "Closed",
        }


def tiktok_shop(order):
    rows = [
        {
            "Order ID": f"{order.number}\t",
            "Order Status": "Dibatalkan" if order.is_cancelled else "Selesai",
            "Order Substatus": "Canceled" if order.is_cancelled else "Delivered",
            "SKU ID": line.listing,
            "Seller SKU": line.sku,
            "Product Name": line.name,
            "Variation": "Default",
            "Quantity": line.units,
            "Sku Quantity of return": line.units * order.is_cancelled,
            "SKU Unit Original Price": f"USD {line.price}",
            "SKU Subtotal Before Discount": f"USD {line.gross}",
            "SKU Seller Discount": f"USD {line.discount}",
            "SKU Subtotal After Discount": f"USD {line.net}",
            "Shipping Fee After Discount": f"USD {SHIPPING}",
            "Taxes": order.sum("tax"),
            "Order Amount": f"USD {order.total}",
            "Created Time": f"{order.at:%d/%m/%Y %H:%M:%S}\t",
            "Recipient": BUYER,
        }
        for line in order.lines
    ]
    return [{heading: f"The {heading} of the order." for heading in rows[0]}] * (order.number == 1001) + rows


def shopee(order):
    for line in order.lines:
        yield {
            "Order ID": order.number,
            "Order Status": "Cancelled" if order.is_cancelled else "Completed",
            "Return / Refund Status": "",
            "Order Creation Date": f"{order.at:%Y-%m-%d %H:%M}",
            "Product Name": line.name,
            "SKU Reference No.": line.sku,
            "Original Price": line.price,
            "Deal Price": round(line.net / line.units, 2),
            "Quantity": line.units,
            "Returned quantity": 0,
            "Product Subtotal": line.net,
            "Seller Discount": line.discount,
            "Total Amount": order.total,
            "Grand Total": order.total - 3,
            "Receiver Name": BUYER,
        }


def amazon(order):
    for line in order.lines:
        yield {
            "amazon-order-id": order.number,
            "purchase-date": f"{order.at.isoformat()}+00:00",
            "order-status": "Cancelled" if order.is_cancelled else "Shipped",
            "sales-channel": "Amazon.de",
            "product-name": line.name,
            "sku": line.sku,
            "quantity": line.units,
            "currency": "EUR",
            "item-price": taxed(line.gross),
            "item-tax": line.tax,
            "shipping-price": SHIPPING,
            "item-promotion-discount": taxed(line.discount) or "",
        }


def woocommerce(order):
    for at, line in enumerate(order.lines, 1):
        yield {
            "Order Number": order.number,
            "Order Status": "Failed" if order.is_cancelled else "On hold",
            "Order Date": order.at,
            "First Name (Billing)": BUYER,
            "Cart Discount Amount": order.sum("discount"),
            "Order Subtotal Amount": order.sum("gross"),
            "Order Shipping Amount": SHIPPING,
            "Order Total Amount": order.total,
            "Order Total Tax Amount": order.sum("tax"),
            "SKU": line.sku,
            "Item #": at,
            "Item Name": line.name,
            "Quantity (- Refund)": line.units,
            "Item Cost": round(line.net / line.units, 2),
        }


def nixtla(order):
    for line in order.lines * (not order.is_cancelled):
        yield {
            "unique_id": line.sku,
            "ds": order.at.date(),
            "y": line.units,
            "sell_price": line.net / line.units,
        }


def unknown_till(**columns):
    """A till that no rule knows by its headings, with those columns for its money."""

    def rows(order):
        for line in order.lines:
            yield {
                "Receipt": order.number,
                "Date": order.at,
                "Item": line.name,
                "Qty": line.units,
                "Status": "Annulée" if order.is_cancelled else "Payée",
                **{heading: round(figure(order, line), 2) for heading, figure in columns.items()},
            }

    return rows


LAYOUTS = {
    **{
        each.__name__: each
        for each in (shopify, shopify_with_tax_included, etsy, ebay_orders, ebay_transactions)
    },
    **{
        each.__name__: each
        for each in (lightspeed_x, lightspeed_r, toast, square, loyverse, tiktok_shop, shopee)
    },
    **{each.__name__: each for each in (amazon, woocommerce, nixtla)},
    "a price for the line": unknown_till(
        Price=lambda _, line: line.gross, Discount=lambda _, line: line.discount
    ),
    "a percentage off": unknown_till(
        Price=lambda _, line: line.price,
        Discount=lambda _, line: 100 * line.discount / line.gross,
        Tax=lambda _, line: line.tax,
        Total=lambda _, line: line.net + line.tax,
    ),
    "an order's discount and total on each line": unknown_till(
        Price=lambda _, line: line.price,
        Discount=lambda order, _: order.sum("discount"),
        Shipping=lambda *_: SHIPPING,
        Total=lambda order, _: order.sum("net") + SHIPPING,
    ),
    "tax in each line": unknown_till(
        Price=lambda _, line: taxed(line.price),
        Discount=lambda _, line: taxed(line.discount) / line.units,
        VAT=lambda _, line: line.tax,
        Total=lambda _, line: taxed(line.net),
    ),
    "a price after its discount": unknown_till(
        Price=lambda _, line: line.net / line.units,
        Discount=lambda _, line: line.discount,
        Total=lambda _, line: line.net,
    ),
}


def totals_table(shop):
    lines = [line for line in shop.said.splitlines() if line.startswith("   ")]
    ends = [lines[0].index(word) + len(word) for word in ("units", "takings")] if lines else []
    cells = [(line[: ends[0]], line[ends[0] : ends[1]], line[ends[1] :]) for line in lines[1:]]
    return [
        (*(float(each.strip().replace(",", "") or 0) for each in figures), what.strip())
        for *figures, what in cells
    ]


def assert_totals_add_up(shop):
    imported = approx([sum(shop.totals.values()), sum(shop.takings.values())], abs=0.1)
    if table := totals_table(shop):
        assert [sum(row[at] for row in table[:-1]) for at in (0, 1)] == imported == list(table[-1][:2])
    else:
        assert "the same as in the file" in shop.said


@pytest.mark.parametrize("layout", LAYOUTS)
def test_random_sales_come_back_with_no_flag_and_no_customer(tmp_path, layout):
    orders = list(random_orders(random.Random(f"{layout} 1"), has_discounts=layout != "ebay_orders"))
    rows = [row for order in orders for row in LAYOUTS[layout](order)]
    with (tmp_path / "export.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([rows[0].keys(), *(row.values() for row in rows)])
    shop = run("new", tmp_path / "shop", "--sales", tmp_path / "export.csv")

    units, takings = Counter(), Counter()
    for line in (line for order in orders if not order.is_cancelled for line in order.lines):
        product = line.sku if line.sku in shop.ids else line.name
        units[product] += line.units
        takings[product] += line.net
    assert shop.totals == units and shop.takings == approx(takings, abs=0.1)
    assert f"{units.total()} units and takings of" in shop.said and "do not add up" not in shop.said
    assert_totals_add_up(shop)
    kept = shop.said + "".join(path.read_text("utf-8") for path in shop.folder.iterdir())
    assert "Quill" not in kept and EMAIL not in kept


EXPORTS = {
    "a fee that names only the listing": (
        "Date,Type,Order number,Item ID,Item title,Custom label,Quantity,Item subtotal\n"
        "2025-03-14,Order,1,111,Tee,--,2,20\n2025-03-15,Order,2,222,Cap,--,1,5\n"
        "2025-03-16,Other fee,1,111,--,--,--,--\n",
        {"Tee": (2, 20), "Cap": (1, 5)},
    ),
    "refunds with no quantity, for an order, for one product and in part, and a hold on the money": (
        "Date,Type,Order number,Net amount,Item title,Quantity,Item subtotal,Gross transaction amount\n"
        "2025-03-14,Order,1,30,Mug,3,30,34\n2025-03-14,Order,2,17,Tee,2,20,20\n"
        "2025-03-14,Order,2,4,Cap,1,5,5\n2025-03-15,Order,3,8,Mug,1,10,10\n2025-03-15,Order,4,4,Cap,1,5,5\n"
        "2025-03-16,Refund,1,-30,--,--,--,-34\n2025-03-16,Refund,2,-4,Cap,--,--,-5\n"
        "2025-03-16,Refund,3,-2,Mug,--,--,-2\n2025-03-16,Hold,4,-4,Cap,1,5,-5\n",
        {"Cap": (1, 5), "Mug": (1, 10), "Tee": (2, 20)},
    ),
    "a refund with neither a quantity nor a sum": (
        "Date,Type,Order,Item,Qty,Price\n2025-03-14,Sale,1,Mug,3,10\n2025-03-14,Sale,1,Tee,2,10\n"
        "2025-03-15,Sale,2,Mug,1,10\n2025-03-16,Refund,1,Mug,,\n",
        {"Mug": (1, 10), "Tee": (2, 20)},
    ),
    "refunds of nothing and of a little, under a heading of their own": (
        "Date,Type,Order,Item,Qty,Price,Refund value\n2025-03-14,Sale,1,Mug,3,10,\n"
        "2025-03-15,Sale,2,Mug,1,10,\n2025-03-16,Refund,1,Mug,,,2\n2025-03-16,Refund,2,Mug,0,0,\n",
        {"Mug": (4, 40)},
    ),
    "a title written as HTML, and a discount given in person": (
        "Sale Date,Item Name,Buyer,Quantity,Price,Discount Amount,Item Total,Order ID,InPerson Discount\n"
        "03/04/25,Mum&#39;s R&D &amp; tea,b,2,20,4,40,1,\n03/05/25,Mum's R&D & tea,,1,20,0,20,2,5\n",
        {"Mum's R&D & tea": (3, 51)},
    ),
    "an order's net amount with its shipping, and a refunded quantity": (
        "Order number,Date,Item,Qty,Quantity refunded,Price,Shipping rate,Net amount\n"
        "1,2025-03-14,Tee,2,0,9,4,22\n2,2025-03-15,Tee,2,1,9,4,13\n",
        {"Tee": (3, 27)},
    ),
    "a bare name beside its variant, and no SKUs": (
        "Date,Staff,Name,Variant,Quantity,Price,SKU\n2025-03-14,Ann,Tee,M,2,12,\n2025-03-15,Ann,Tee,M,1,12,\n",
        {"Tee - M": (3, 36)},
    ),
    "prices that are the line's, with and without tax": (
        "Date,Quantity,Description,Price before discount,Discount,Price (Gross),Price (Net),Tax\n"
        "2025-03-14,2,Tee,30,6,24,20,4\n2025-03-15,1,Tee,12,0,12,10,2\n",
        {"Tee": (3, 30)},
    ),
    "Shopee in Taiwan, where only goods on offer have a deal price": (
        "訂單編號,訂單狀態,訂單成立日期,商品名稱,商品原價,商品活動價格,數量\n1,已完成,2025-03-14,Tee,100,90,2\n"
        "2,不成立,2025-03-15,Tee,100,90,5\n3,運送中,2025-03-15,Tee,100,,1\n",
        {"Tee": (3, 280)},
    ),
    "Shopee in Thailand": (
        "หมายเลขคำสั่งซื้อ,สถานะการสั่งซื้อ,วันที่ทำการสั่งซื้อ,ชื่อสินค้า,ราคาขาย,จำนวน\n1,สำเร็จแล้ว,2025-03-14,Tee,90,2\n"
        "2,ยกเลิกแล้ว,2025-03-15,Tee,90,5\n3,การจัดส่ง,2025-03-15,Tee,90,1\n",
        {"Tee": (3, 270)},
    ),
    "Shopee in Vietnam": (
        "Mã đơn hàng,Ngày đặt hàng,Trạng Thái Đơn Hàng,Tên sản phẩm,Giá ưu đãi,Số lượng,"
        "Mã giảm giá của Shop\n1,2025-03-14,Hoàn thành,Tee,90,2,10\n2,2025-03-15,Đã hủy,Tee,90,5,0\n"
        "3,2025-03-15,Đang giao,Tee,90,1,0\n",
        {"Tee": (3, 260)},
    ),
    "Shopee in Indonesia": (
        "No. Pesanan,Status Pesanan,Waktu Pesanan Dibuat,Nama Produk,Harga Awal,Harga Setelah Diskon,Jumlah,"
        "Total Harga Produk\n1,Selesai,2025-03-14,Tee,50.000,46.000,2,92.000\n"
        "2,Batal,2025-03-15,Tee,50.000,46.000,5,230.000\n",
        {"Tee": (2, 92_000)},
    ),
    "Lazada, with a row for each unit and the seller's discount below 0": (
        "orderItemId,orderType,sellerSku,lazadaSku,createTime,updateTime,orderNumber,paidPrice,unitPrice,"
        "sellerDiscountTotal,shippingFee,itemName,variation,status\n"
        "1,Normal,T-M,70_1,14 Mar 2025 10:00,18 Mar 2025 09:00,51,20,20,-3,3,Tee,M,confirmed\n"
        "2,Normal,T-M,70_1,14 Mar 2025 10:00,18 Mar 2025 09:00,51,20,20,-3,3,Tee,M,delivered\n"
        "3,Normal,T-M,70_1,15 Mar 2025 11:00,19 Mar 2025 09:00,52,23,20,,3,Tee,M,Package Returned\n"
        "4,Normal,T-M,70_1,15 Mar 2025 12:00,19 Mar 2025 09:00,53,23,20,,3,Tee,M,canceled\n"
        "5,Normal,T-M,70_1,16 Mar 2025 10:00,19 Mar 2025 09:00,54,23,20,,3,Tee,M,shipped\n",
        {"T-M": (3, 54)},
    ),
    "Etsy in German, with an order's discount on its first line": (
        "Verkaufsdatum,Artikelname,Käufer,Anzahl,Preis,Rabattbetrag,Versandrabatt,Versandkosten,Umsatzsteuer,"
        "Artikelsumme,Währung,Transaktionsnummer,Artikelnummer,Bestellnummer,Varianten,SKU\n"
        "03/14/25,Tasse,b,2,20.00,5.00,0,3,0,40,EUR,1,901,51,,TA\n"
        "03/14/25,Schale,b,1,10.00,0,0,0,0,10,EUR,2,902,51,,SC\n"
        "03/15/25,Tasse,c,1,20.00,0,0,3,0,20,EUR,3,901,52,,TA\n",
        {"TA": (3, 56), "SC": (1, 9)},
    ),
    "Amazon's transaction report, with a refund, a reimbursement, a liquidation, fees and a payout": (
        '"All amounts in USD, unless specified"\n'
        "date/time,settlement id,type,order id,sku,description,quantity,marketplace,product sales,"
        "product sales tax,shipping credits,promotional rebates,selling fees,other,total,Transaction Status\n"
        '"Mar 14, 2025 1:00:00 AM PDT",9,Order,11,M,Mug,2,amazon.com,20,1.6,2.5,-2,-3,0,19.1,Released\n'
        '"Mar 14, 2025 2:00:00 AM PDT",9,Order,12,C,Cap,1,amazon.com,5,0,0,0,-1,0,4,Released\n'
        '"Mar 15, 2025 2:00:00 AM PDT",9,Order,13,C,Cap,3,amazon.com,15,0,0,0,-3,0,12,Deferred\n'
        '"Mar 16, 2025 1:00:00 AM PDT",9,Refund,12,C,Cap,1,amazon.com,-5,0,0,0,1,0,-4,Released\n'
        '"Mar 16, 2025 2:00:00 AM PDT",9,Adjustment,,C,Reimbursement,1,,0,0,0,0,0,4,4,Released\n'
        '"Mar 16, 2025 3:00:00 AM PDT",9,Liquidations,77,C,Cap,1,,0.4,0,0,0,0,0,0.4,Released\n'
        '"Mar 16, 2025 4:00:00 AM PDT",9,FBA Inventory Fee,,,Storage,,,0,0,0,0,0,-4,-4,Released\n'
        '"Mar 17, 2025 1:00:00 AM PDT",9,Transfer,,,To account,,,0,0,0,0,0,-31.5,-31.5,Released\n',
        {"M": (2, 18), "C": (3, 15)},
    ),
    "a minus after its figure, and a dash for no cents": (
        "Date;Item;Qty;Price\n2025-03-14;Mug;2;46,-\n2025-03-15;Mug;1;46,-\n2025-03-16;Mug;1-;46,-\n",
        {"Mug": (2, 92)},
    ),
    "rates of discount and tax": (
        "ID,Date,Description,Qty,Retail,Subtotal,Discount,Tax,Total\n"
        "1,2025-03-14,Mug,2,$10.00,$20.00,10%,8%,$19.44\n2,2025-03-15,Mug,1,$10.00,$10.00,0%,8%,$10.80\n",
        {"Mug": (3, 28)},
    ),
    "a discount on a line of its own": (
        "Date,Receipt Number,Line Type,Quantity,Subtotal,Details,Status,Sku\n"
        "2025-03-14,1,Sale,1,12,Several,CLOSED,\n2025-03-14,1,Sale Line,1,10,Bowl,,B\n"
        "2025-03-14,1,Sale Line,1,5,Soap,,S\n2025-03-14,1,Sale Line,-1,-3,Discount,,off\n",
        {"B": (1, 8), "S": (1, 4)},
    ),
    "a void that undoes an earlier line, and a total before tax": (
        "Date,Type,Qty,UnitPrice,FinalPrice,Item,PreTax,TaxAmount\n2025-03-14,SALE,3,6,18,Beer,15,3\n"
        "2025-03-15,SALE,2,6,12,Beer,10,2\n2025-03-15,VOID,-2,6,-12,Beer,-10,-2\n",
        {"Beer": (3, 15)},
    ),
    "a dish on two menus, and a gift card's top-up": (
        "Order Id,Sent Date,Item Id,Menu Item,Net Price,Qty,Void?\n1,3/14/25 1:00 PM,41,Burger,18,2,false\n"
        "2,3/15/25 1:00 PM,42,Burger,10,1,false\n3,3/15/25 1:00 PM,,Add Value ($),50,1,false\n",
        {"Burger": (3, 28)},
    ),
    "refunds that are possible, asked for, refused and made, and the seller's voucher": (
        "Order ID,Order Status,Return / Refund Status,Date,Product Name,Deal Price,Quantity,"
        "Seller Voucher(PHP)\n1,Buyer can apply for a refund,,2025-03-14,Tee,10,1,2\n"
        "2,Completed,Return requested,2025-03-14,Tee,10,2,0\n3,Completed,Not approved,2025-03-15,Tee,10,4,0\n"
        "4,Completed,Request Approved,2025-03-15,Tee,10,8,0\n",
        {"Tee": (7, 68)},
    ),
    "a flag for refunds, and a discount under another heading": (
        "Date,Item,Qty,Price,Promo Discount,Refunded\n2025-03-14,Mug,2,10,2,No\n2025-03-15,Mug,5,10,0,Yes\n",
        {"Mug": (2, 18)},
    ),
}


@pytest.mark.parametrize("case", EXPORTS)
def test_rows_that_change_other_rows(tmp_path, case):
    text, expected = EXPORTS[case]
    (tmp_path / "export.csv").write_text(text, "utf-8")
    shop = run("new", tmp_path / "shop", "--sales", tmp_path / "export.csv")
    assert {each: (shop.totals[each], round(shop.takings[each], 2)) for each in shop.ids} == expected
    assert_totals_add_up(shop)


def test_the_totals_lead_from_the_files_own_to_those_imported(tmp_path):
    (tmp_path / "export.csv").write_text(
        "Date,Order,Item,Qty,Returned quantity,Price,Order discount,Status\n2025-03-14,1,Mug,4,1,10,0,Paid\n"
        "2025-03-14,1,Postage,1,0,3,0,Paid\n2025-03-15,2,Mug,5,0,10,0,Cancelled\n"
        "2025-03-15,3,Mug,2,0,10,2,Paid\n2025-03-16,4,Mug,-7,0,10,0,Paid\n"
    )
    assert totals_table(run("new", tmp_path / "shop", "--sales", tmp_path / "export.csv")) == [
        (5, 43, "in the file, as quantity times price"),
        (-5, -50, "without cancelled lines"),
        (-1, -3, "without lines of shipping"),
        (7, 70, "without returns that match no sale, which the file has below 0"),
        (-1, -10, "less returned quantities"),
        (0, -2, "less discounts"),
        (5, 48, "imported"),
    ]
