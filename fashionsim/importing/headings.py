"""The one table of what shops' systems call their columns, in sales files and in product files.

A role is what a column holds, such as `date` or `cost`. Each role lists its headings, best first. Case,
spaces and punctuation do not matter, and a heading may add a currency, a unit or "incl. VAT" where that fits
its role.
"""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from fashionsim.io.cells import DateOrder
from fashionsim.io.tables import fold

_SKU = """lineitem sku, variant sku, product variant sku, sku, item sku, product sku, seller sku,
    merchant sku, sku code, custom sku, custom label, custom label sku, sku reference no, nomor referensi sku,
    stock code, product code, item code, article number, article no, article code, article id, part number,
    artikelnummer, artikelnr, art nr, référence, référence produit, code article, code produit, referencia,
    número de referência sku, código, sku phân loại hàng, เลขอ้างอิง sku sku reference no, 商品選項貨號,
    codice articolo, codice, артикул, unique id"""
_SYSTEM_ID = """listing id, variant id, variation id, sku id, item number, item no, product number,
    product id, item id"""
_OTHER_CODES = "plu, code, barcode, variant barcode, ean, upc, gtin, isbn, asin"
_NAME = """lineitem name, product name, item name, product title, item title, product, item, article name,
    article, menu item, product service, artikelname, artikelbezeichnung, artikel, produkt, produktname,
    bezeichnung, produit, nom du produit, désignation, libellé, producto, nombre del producto, artículo,
    prodotto, articolo, produto, nome do produto, artigo, nama produk,
    tên sản phẩm, ชื่อสินค้า, товар, наименование, 商品名, 商品, 商品名称, 商品名稱, 상품명"""
_DESCRIPTION = """product description, item description, description, beschreibung, descripción, descrizione,
    descrição, omschrijving"""
_VARIANT = """lineitem variant, variant title, product variant title, variant name, variation name,
    price point name, variant, variation, variations, variation details, variante, nama variasi,
    nome da variação, varianten, tên phân loại hàng, ชื่อตัวเลือก, 商品選項名稱"""
_SIZE = "size, sizes, größe, taille, talla, taglia, tamanho, maat"
_COLOUR = "colour, color, colours, colors, farbe, couleur, colore, cor, kleur"
_CATEGORY = """category, product category, item category, category name, categories, sales category,
    product type, department, kategorie, warengruppe, catégorie, categoría, categoria, categorie"""
_SUPPLIER = """supplier, supplier name, default vendor name, product vendor, lieferant, fournisseur,
    proveedor, fornitore, fornecedor, leverancier"""
_COST = """unit cost, cost price, cost per item, buying price, purchase price, default unit cost,
    cost per unit, variant cost, purchase cost, default cost, buy price, supplier cost, supplier price,
    supply price, wholesale cost, landed cost, average cost, avg cost, standard cost, einkaufspreis, ek,
    ek preis, prix d'achat, precio de compra, inkoopprijs"""
_FOREIGN_PRICE = """einzelpreis, stückpreis, verkaufspreis, vk, vk preis, preis, prix unitaire, prix de vente,
    prix, precio unitario, precio de venta, precio, prezzo unitario, prezzo, preço unitário, preço, prijs,
    pris, cena, harga, цена, 単価, 单价, 단가"""
_LOCATION = """location, location name, store, store name, store id, store location, outlet, branch, shop,
    warehouse, filiale, magasin, tienda"""
_CURRENCY = "currency, currency code, order currency, transaction currency, währung, devise, moneda"

_CODES = "usd|eur|gbp|inr|rs|cad|aud|nzd|jpy|cny|chf|sek|nok|dkk|pln|brl|mxn|zar|aed|sgd|krw|rub|idr|rp|vnd"
_CURRENCY_SIGN = re.compile(rf"[₹₨$€£¥₫]|(?<![a-z])(?:{_CODES})(?![a-z])", re.IGNORECASE)
_SIGNS = dict.fromkeys(("usd", "cad", "aud", "nzd", "sgd", "mxn"), "$") | {
    "eur": "€",
    "gbp": "£",
    "rp": "IDR",
}
_SIGNS |= {"inr": "₹", "rs": "₹", "₨": "₹", "jpy": "¥", "cny": "¥", "vnd": "₫"}
_TAX = "(?:vat|tax|taxes|gst|mwst)"
_WITH_TAX = re.compile(rf"(?:(?:inc|incl|including|inkl|with){_TAX}|brutto|ttc)(?:{_CODES})?$")
_WITHOUT_TAX = re.compile(
    rf"(?:(?:ex|exc|excl|excluding|exkl|without){_TAX}|netto|(?<=unitaire)ht)(?:{_CODES})?$"
)
_MONEY_ENDING = re.compile(
    rf"(?:(?:in)?(?:{_CODES})|per(?:unit|item|piece)|each)+$|{_WITH_TAX.pattern}|{_WITHOUT_TAX.pattern}"
)
_COUNT_ENDING = re.compile(r"(?:in)?(?:units|pcs|pieces|items|qty)$")
_COST_ROLES = ("cost", "line_cost")
MONEY_ROLES = (
    *("price", "gross", "net", "amount", "subtotal", "total", "order_subtotal", "order_total", "tax"),
    *("shipping", "discount", "order_discount", "till_discount", "list_price", "compare_at", *_COST_ROLES),
)
_COUNT_ROLES = ("units", "base_units", "stock", "incoming", "daily_sales")
_MAX_HEADING = 80


class Match(NamedTuple):
    role: str
    rank: int
    """Of several headings for one role, the lowest is read."""


class Headings:
    """A table of roles, each with its headings in one comma-separated text."""

    def __init__(self, **roles: str) -> None:
        self._texts = roles
        self.spellings = {role: [*filter(None, map(fold, text.split(",")))] for role, text in roles.items()}
        self._matches = defaultdict[str, list[Match]](list)
        for role, spellings in self.spellings.items():
            for rank, spelling in enumerate(spellings):
                self._matches[spelling].append(Match(role, 2 * rank))

    def updated(self, roles: Mapping[str, str]) -> "Headings":
        return Headings(**self._texts | dict(roles))

    def matches(self, heading: str) -> list[Match]:
        """The roles that a heading could have. `Stock ($)` is no count, and `Tax %` is no money."""
        if len(heading) > _MAX_HEADING or heading.isdigit():
            return []
        key = fold(heading)
        found = self._matches.get(key) or [
            *self._with_ending(_MONEY_ENDING.sub("", key), MONEY_ROLES),
            *self._with_ending(_COUNT_ENDING.sub("", key), _COUNT_ROLES),
            *self._with_ending(_without_short_brackets(heading), (*MONEY_ROLES, "date", "time", "units")),
        ]
        if "%" in heading:
            return [match for match in found if match.role == "discount"]
        return [each for each in found if each.role not in _COUNT_ROLES or not currency_in(heading)]

    def find(self, header: Sequence[str]) -> dict[str, int]:
        """The best column for each role. A column takes only the first role in the table that wants it."""
        offers = defaultdict[str, list[tuple[int, int]]](list)
        for at, heading in enumerate(header):
            for role, rank in self.matches(heading):
                offers[role].append((rank, at))
        places: dict[str, int] = {}
        for role in self.spellings:
            if free := [at for _, at in sorted(offers[role]) if at not in places.values()]:
                places[role] = free[0]
        return places

    def _with_ending(self, key: str, roles: Sequence[str]) -> list[Match]:
        return [Match(role, rank + 1) for role, rank in self._matches.get(key, ()) if role in roles]


SALES = Headings(
    date="""created at, order date, sale date, sales date, date of sale, sold at, sold on, date sold,
        purchase date, transaction date, transaction creation date, invoice date, receipt date, posting date,
        date, date time, date and time, timestamp, order created at, order creation date, created time,
        date created, created date, created, created on, order time, business date, ds, datum, bestelldatum,
        verkaufsdatum, rechnungsdatum, belegdatum, date de commande, date de vente, fecha, fecha de venta,
        data, dato, waktu pesanan dibuat, tanggal, дата, 日付, 日期, 날짜, week starting, week start,
        data de criação do pedido, ngày đặt hàng, วันที่ทำการสั่งซื้อ, 訂單成立日期, create time,
        day, week, sent date, paid at, paid date, date paid, paid on date""",
    time="time, transaction time, sale time, uhrzeit, zeit, heure, hora, ora, tijd",
    order="""order id, amazon order id, order number, order no, order, order name, order ref, invoice no,
        invoice number, invoice id, invoice, receipt number, receipt no, receipt id, receipt, transaction id,
        transaction number, transaction no, transaction, sale id, ticket number, ticket id, ticket, bill no,
        bestellnummer, rechnungsnummer, belegnummer, bon, bon nr, numéro de commande, commande, pedido,
        id do pedido, no pesanan, número de recibo, mã đơn hàng, หมายเลขคำสั่งซื้อ, 訂單編號""",
    sku=f"{_SKU}, {_SYSTEM_ID}, {_OTHER_CODES}",
    listing=_SYSTEM_ID,
    name=f"{_NAME}, {_DESCRIPTION}",
    variant=_VARIANT,
    size=_SIZE,
    colour=_COLOUR,
    units="""lineitem quantity, quantity, qty, quantity sold, qty sold, units sold, units, quantity purchased,
        quantity ordered, qty ordered, order quantity, order qty, item quantity, item qty, product quantity,
        product qty, transaction qty, sales quantity, sales qty, sales units, unit sales, sold quantity,
        quantity refund, net quantity, net items sold, items sold, number sold, sold, pieces, pcs, count,
        demand, menge, anzahl, stück, stückzahl, quantité, qté, cantidad, unidades, quantità, quantidade, qtd,
        aantal, antal, ilość, jumlah, số lượng, จำนวน, количество, 数量, 數量, 수량""",
    unit="uom, unit of measure, unit of measure code, sales uom, unit, einheit, unité, unidad, satuan",
    base_units="stock qty, stock quantity, qty as per stock uom, base quantity, base qty, quantity base",
    unit_size="conversion factor, uom conversion factor, qty per unit of measure, units per uom",
    returned="""returned quantity, quantity returned, returned qty, qty returned, sku quantity of return,
        refunded quantity, quantity refunded, qty refunded, số lượng sản phẩm được hoàn trả, จำนวนที่ส่งคืน,
        退貨數量""",
    price=f"""lineitem price, deal price, preço acordado, harga setelah diskon, unit price, price per unit,
        price each, item price, selling price, sell price, sales price, product price, price, sold for,
        retail price, sku unit original price, {_FOREIGN_PRICE}, sale price, rate, gross price, net price,
        retail, giá ưu đãi, ราคาขาย, 商品活動價格""",
    list_price="original price, 商品原價",
    gross="gross sales, gross amount, product sales, sku subtotal before discount, ventas brutas",
    net="""net sales, net amount, net revenue, net total, line net, sku subtotal after discount,
        ventas netas, pre tax""",
    amount="""line total, line amount, item total, item subtotal, line subtotal, product subtotal,
        total harga produk, subtotal do produto, extended price, sales amount, sales value, revenue, turnover,
        tổng giá bán sản phẩm, ราคาขายสุทธิ, artikelsumme,
        amount, sales, umsatz, betrag, montant, importe, importo, valor, bedrag, сумма, 金額, 金额""",
    subtotal="subtotal, zwischensumme, sous total",
    total="""total, total price, total amount, total sales, final price, gesamtpreis, gesamt, summe, totale,
        totaal""",
    order_subtotal="order subtotal, order subtotal amount, order value",
    order_total="order total, order total amount, order amount, grand total",
    tax="""tax, taxes, tax amount, total tax, sales tax, item tax, line tax, order total tax amount, vat,
        vat amount, ebay collected tax, gst, mwst, steuer, tva, iva, impuestos""",
    shipping="""shipping, shipping amount, shipping fee, shipping cost, shipping price, shipping rate,
        order shipping,
        order shipping amount, shipping and handling, postage and packaging, shipping fee after discount,
        delivery fee, versand, versandkosten""",
    discount="""lineitem discount, line discount, item discount, item promotion discount, discounts, discount,
        discnt, promotional rebates, discount amount, discount percent, discount percentage, discount pct,
        discount rate, seller discount total, rabatt, rabattbetrag, remise, montant de la remise,
        montant de la réduction, descuento, descuentos, sconto, desconto, korting""",
    order_discount="""order discount, order discount amount, cart discount, cart discount amount,
        seller voucher, voucher ditanggung penjual, cupom do vendedor, mã giảm giá của shop,
        โค้ดส่วนลดชำระโดยผู้ขาย, 賣家負擔優惠券""",
    till_discount="inperson discount",
    cost=f"{_COST}, cost",
    line_cost="""cost of goods, cost of goods sold, cogs, total cost, line cost, cost of sales,
        costo de los bienes""",
    cancelled="cancelled at, canceled at, cancelled on, cancelled date, cancelled time, cancellation date",
    voided="""void, voided, is void, is voided, cancelled, canceled, is cancelled, is canceled, storno,
        storniert""",
    refunded="""refunded, is refunded, returned, is returned, refund status, return status,
        return refund status, status pembatalan pengembalian, status da devolução reembolso,
        trạng thái trả hàng hoàn tiền, สถานะการคืนเงินหรือคืนสินค้า, 退貨 退款狀態""",
    status="item status, line status, status, sale status, transaction status, statut, estado, stato",
    order_status="""order status, financial status, payment status, bestellstatus, status do pedido,
        trạng thái đơn hàng, สถานะการสั่งซื้อ, 訂單狀態""",
    type="""event type, transaction type, receipt type, sale type, sale kind, movement type, entry type,
        document type, voucher type, tipo de recibo, type, typ, tipo""",
    line_type="line type, line item type, itemization type, item type",
    channel="sales channel, channel, marketplace",
    category=_CATEGORY,
    supplier=_SUPPLIER,
    location=_LOCATION,
    currency=_CURRENCY,
)

# A sale price ranks below the regular one, which lasts, and above a recommended price.
PRODUCTS = Headings(
    name=f"title, name, {_NAME}, nom, nombre, nome, naam, nazwa, название",
    sku=f"{_SKU}, {_SYSTEM_ID}, ref, {_OTHER_CODES}, product",
    description=_DESCRIPTION,
    id="id",
    handle="handle, url handle",
    parent="parent, parent sku",
    type="type, parentage",
    variant=_VARIANT,
    style="style, style name, style code, style number, style no",
    size=_SIZE,
    colour=_COLOUR,
    cost=f"cost, {_COST}, item cost, product cost, cost of goods, wholesale price, coût, costo, coste, custo",
    price=f"""price, selling price, retail price, regular price, variant price, sell price, sales price,
        normal price, full price, item price, product price, default price, current price, {_FOREIGN_PRICE},
        retail, sale price, unit price, price per unit, price each, special price, offer price,
        discounted price, list price, mrp, rrp, msrp""",
    compare_at="variant compare at price, compare at price",
    currency=_CURRENCY,
    category=f"reporting category, {_CATEGORY}",
    supplier=f"{_SUPPLIER}, vendor",
    stock="""available not editable, available stock, available quantity, quantity available, qty available,
        available, on hand current, stock, on hand, stock on hand, quantity on hand, qty on hand,
        on hand quantity, on hand qty, current stock, opening stock, stock level, units in stock,
        quantity in stock, qty in stock, stock quantity, stock qty, stock count, variant inventory qty,
        inventory quantity, inventory qty, inventory on hand, inventory level, inventory count,
        current inventory, current quantity, closing stock, afn fulfillable quantity, inventory, in stock,
        bestand, lagerbestand, auf lager, existencias, en inventario, en stock, giacenza, estoque, em estoque,
        voorraad, stok, остаток, в наличии, quantity, qty, units, count, counted, menge, quantité""",
    incoming="""incoming not editable, incoming, on order, quantity on order, inbound,
        afn inbound shipped quantity""",
    due="due, due date, expected, expected date, eta",
    date="count date, date counted, counted on, as of, snapshot date, date, datum",
    location=_LOCATION,
    tracked="""variant inventory tracker, inventory tracker, track stock, track inventory, manage stock,
        seguir el inventario""",
    oversold="variant inventory policy, continue selling when out of stock, backorders allowed",
    status="status",
    archived="archived, discontinued",
    launched="launched, launch, launch date, release date, available from",
    ends="ends, end date, last day on sale, available until",
    like="like, similar to",
    part="sku of included item, component sku, component, included sku, ref del componente",
    part_units="""quantity of included item, component quantity, component qty, included quantity,
        cantidad del componente""",
    lead_time="""lead time, lead, supplier lead time, vendor lead time, supplier lead, restock time,
        replenishment time, reorder lead time, average lead time, avg lead time, lieferzeit""",
    shelf_life="shelf life",
    pack="pack, case pack, order multiple",
    minimum="minimum, moq, minimum order quantity",
    style_minimum="style minimum, style moq, moq per style, minimum per style",
    reorder_point="reorder point, reorder level",
    order_up_to="order up to",
    daily_sales="""units sold, unit sales, sales units, sold units, quantity sold, qty sold, sold qty,
        sales qty, sales quantity, items sold, units, sold, demand, sales, sales velocity, sales rate,
        quantity, qty""",
    elasticity="elasticity, price elasticity, price elasticity of demand",
)

ROLES = tuple(dict.fromkeys(["product", *SALES.spellings, *PRODUCTS.spellings, "ignore"]))
"""What `--column` takes. `product` is a sales file's SKU or name, and a column to `ignore` is not read."""


class Dialect(NamedTuple):
    """A system in whose sales exports some heading means something other than it usually does."""

    title: str
    signs: str
    """A file is in this dialect if it has all of these headings."""
    roles: Mapping[str, str]
    date_order: DateOrder | None = None
    """The order in which it writes dates, whatever the shop's country."""
    currency: str = ""
    """The currency that its figures are in, though they do not show it."""


# Shopify writes an order's location, like its other fields, on its first line only.
_ORDER_LINES = {"discount": "lineitem discount", "order_discount": "discount amount", "location": ""}
_ORDER_LINES |= {"order_subtotal": "subtotal", "order_total": "total", "subtotal": "", "total": ""}
_AMAZON = {"price": "", "gross": "item price", "listing": ""}
_WOOCOMMERCE = {"price": "item cost", "discount": "", "order_discount": "", "sku": "sku"}
# Toast gives a dish another item id on each menu.
_TOAST = {"price": "", "gross": "gross price", "net": "net price", "sku": "sku, plu"}
_TOAST |= {"listing": "master id, item id"}
AMAZON = "Amazon orders"
DIALECTS = (
    Dialect(
        "Shopify orders", "lineitem quantity, name", _ORDER_LINES | {"order": "name", "supplier": "vendor"}
    ),
    Dialect("order lines", "lineitem quantity", _ORDER_LINES),
    Dialect("Square items", "price point name, qty", {}),
    Dialect(
        "Etsy order items",
        "sale date, item name, buyer",
        {"discount": "", "order_discount": "discount amount"},
        "month",
    ),
    Dialect(
        "Etsy order items",
        "verkaufsdatum, artikelname, käufer, artikelsumme",
        {"discount": "", "order_discount": "rabattbetrag"},
    ),
    Dialect(AMAZON, "amazon order id", _AMAZON),
    Dialect(AMAZON, "purchase date, quantity purchased, order item id", _AMAZON),
    Dialect("WooCommerce orders", "order number, order status, item cost", _WOOCOMMERCE),
    Dialect("WooCommerce orders", "quantity refund, item cost", _WOOCOMMERCE),
    Dialect(
        "Lightspeed sales",
        "line type, receipt number, details",
        {"name": "details", "net": "subtotal", "status": "", "order_status": "status"},
    ),
    Dialect("Toast items", "menu item, gross price", _TOAST),
    Dialect("Toast items", "menu item, net price, void", _TOAST),
    Dialect(
        "Shopee orders",
        "no pesanan, harga awal, total harga produk",
        {"order_status": "status pesanan"},
        currency="IDR",
    ),
    Dialect("SumUp sales", "price before discount, price net", {"price": "", "net": "price net"}),
    Dialect("a forecasting table", "ds, y", {"units": "y"}),
    Dialect("a forecasting table", "item id, timestamp, target", {"units": "target"}),
)


def dialect_of(header: Sequence[str]) -> Dialect | None:
    present = set(map(fold, header))
    return next((each for each in DIALECTS if present.issuperset(map(fold, each.signs.split(",")))), None)


def currency_in(text: str) -> str | None:
    """The currency that a text names: its sign, or its code where it has no sign."""
    found = _CURRENCY_SIGN.search(text)
    return _SIGNS.get(found[0].lower(), found[0].upper()) if found else None


def without_currency(heading: str) -> str:
    return _CURRENCY_SIGN.sub("", heading)


def includes_tax(heading: str) -> bool | None:
    """Whether a heading says that its figures include tax, or None if it does not say."""
    key = fold(heading)
    return True if _WITH_TAX.search(key) else False if _WITHOUT_TAX.search(key) else None


def _without_short_brackets(heading: str) -> str:
    """A short bracket holds a currency, a unit or a time zone. `Name (Billing)` keeps its own."""
    before, _, inside = heading.replace("[", "(").partition("(")
    return fold(before if len(fold(inside)) <= 3 else heading)
