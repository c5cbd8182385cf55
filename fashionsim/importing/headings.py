"""What the headings and the words in a shop's exports mean."""

import re
from collections.abc import Mapping, Sequence
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from fashionsim.io.tables import fold

# -- What shops' systems call their columns. Each role lists its headings, best first.


Names = dict[str, tuple[str, ...]]


def _names(**roles: str) -> Names:
    return {role: tuple(filter(None, map(fold, text.split(",")))) for role, text in roles.items()}


_SKU = """lineitem sku, variant sku, product variant sku, sku, item sku, product sku, seller sku,
    merchant sku, sku code, sku id, custom sku, custom label, stock code, product code, item code,
    article number, article no, article code, article id, item number, item no, product number, part number,
    artikelnummer, artikelnr, art nr, référence, référence produit, code article, code produit, referencia,
    código, codice articolo, codice, product id, item id, plu, code, barcode, ean, upc, gtin, isbn, asin"""
_NAME = """lineitem name, product name, item name, product title, item title, product, item, article name,
    article, menu item, artikelname, artikelbezeichnung, artikel, produkt, produktname, bezeichnung, produit,
    nom du produit, désignation, libellé, producto, artículo, prodotto, articolo, produto, artigo, товар,
    наименование, 商品名, 商品, 商品名称, 상품명, product description, item description"""
_DESCRIPTION = "description, beschreibung, descripción, descrizione, descrição, omschrijving"
_VARIANT = """lineitem variant, variant title, product variant title, variant name, variation name,
    price point name, variant, variation, variations, variation details, variante"""
_CATEGORY = """category, product category, item category, category name, categories, product type, department,
    kategorie, warengruppe, catégorie, categoría, categoria, categorie"""
_SUPPLIER = """supplier, supplier name, default vendor name, product vendor, lieferant, fournisseur,
    proveedor, fornitore, fornecedor, leverancier"""
_COST = """cost per item, unit cost, cost price, default unit cost, cost per unit, supply price,
    purchase price, purchase cost, default cost, buy price, einkaufspreis, ek, ek preis, prix d'achat,
    precio de compra, inkoopprijs"""
_PRICE = """unit price, price per unit, price each, item price, selling price, sales price, product price,
    price, sold for, retail price, einzelpreis, stückpreis, verkaufspreis, preis, prix unitaire,
    prix de vente, prix, precio unitario, precio, prezzo unitario, prezzo, preço unitário, preço, prijs,
    pris, cena, цена, 単価, 单价, 단가"""
_LOCATION = """location, location name, store, store name, store id, store location, outlet, branch, shop,
    warehouse, filiale, magasin, tienda"""

SALES = _names(
    date="""created at, order date, sale date, sales date, date of sale, sold at, sold on, date sold,
        purchase date, transaction date, invoice date, receipt date, date, date time, date and time,
        timestamp, order created at, date created, created date, created, created on, order time,
        business date, datum, bestelldatum, verkaufsdatum, rechnungsdatum, belegdatum, date de commande,
        date de vente, fecha, fecha de venta, data, dato, дата, 日付, 日期, 날짜,
        week starting, week start, day,
        week, paid at, paid date, date paid""",
    time="time, transaction time, sale time, uhrzeit, zeit, heure, hora, ora, tijd",
    order="""order id, amazon order id, order number, order no, order, order name, invoice no, invoice number,
        invoice id, invoice, receipt number, receipt no, receipt id, receipt, transaction id,
        transaction number, transaction no, transaction, sale id, ticket number, ticket id, ticket, bill no,
        bestellnummer, rechnungsnummer, belegnummer, bon, bon nr, numéro de commande, commande, pedido""",
    sku=_SKU,
    name=f"{_NAME}, {_DESCRIPTION}",
    variant=_VARIANT,
    size="size, größe, taille, talla",
    colour="colour, color, farbe, couleur",
    units="""lineitem quantity, quantity, qty, quantity sold, qty sold, units sold, units, quantity purchased,
        quantity ordered, qty ordered, order quantity, order qty, item quantity, item qty, product quantity,
        product qty, transaction qty, sales quantity, sales qty, sales units, unit sales, sold quantity,
        quantity refund, net quantity, net items sold, items sold, number sold, sold, pieces, pcs, count,
        demand, menge, anzahl, stück, stückzahl, quantité, qté, cantidad, unidades, quantità, quantidade, qtd,
        aantal, antal, ilość, количество, 数量, 수량""",
    price=f"lineitem price, {_PRICE}, sale price, rate",
    net="net sales, net amount, net revenue, net total, line net",
    gross="gross sales, gross amount, product sales",
    amount="""line total, line amount, item total, item subtotal, extended price, total price, subtotal,
        total, total amount, total sales, sales amount, sales value, revenue, turnover, amount, sales,
        umsatz, betrag, gesamtpreis, gesamt, summe, montant, importe, importo, valor, bedrag, сумма, 金額,
        金额""",
    discount="""lineitem discount, line discount, item discount, item promotion discount, discounts, discount,
        discount amount, discount percent, discount percentage, discount pct, discount rate, rabatt, remise,
        descuento, sconto, desconto, korting""",
    order_discount="order discount, order discount amount, cart discount, cart discount amount",
    cancelled="cancelled at, canceled at, cancelled on, cancelled date, cancellation date",
    voided="""void, voided, is void, is voided, cancelled, canceled, is cancelled,
        is canceled, storno, storniert""",
    status="item status, line status, status, sale status, transaction status, statut, estado, stato",
    order_status="order status, financial status, payment status, bestellstatus",
    event="event type, transaction type, receipt type, sale type, sale kind, type, typ",
    line_type="line type, line item type, itemization type, item type",
    category=_CATEGORY,
    supplier=_SUPPLIER,
    cost=_COST,
    location=_LOCATION,
    currency="currency, currency code, order currency, währung, devise, moneda",
)


class Dialect(NamedTuple):
    """A system in whose exports some heading means something other than it usually does."""

    title: str
    signs: tuple[str, ...]
    """A file is in this dialect if it has all of these headings."""
    roles: Names


_AMAZON = _names(price="", gross="item price")
_WOOCOMMERCE = _names(price="item cost", discount="", order_discount="", sku="sku")
DIALECTS = (
    Dialect(
        "Shopify orders",
        ("lineitem quantity", "name"),
        _names(
            order="name",
            discount="lineitem discount",
            order_discount="discount amount",
            subtotal="subtotal",
            shipping="shipping",
            amount="",
            supplier="vendor",
            location="",  # like the order's other fields, it stands on its first line only
        ),
    ),
    Dialect(
        "order lines",
        ("lineitem quantity",),
        _names(discount="lineitem discount", order_discount="discount amount", amount="", location=""),
    ),
    Dialect("Square items", ("price point name", "qty"), {}),
    Dialect(
        "Etsy order items",
        ("sale date", "item name", "buyer"),
        _names(discount="", order_discount="discount amount"),
    ),
    Dialect("Amazon orders", ("amazon order id",), _AMAZON),
    Dialect("Amazon orders", ("purchase date", "quantity purchased", "order item id"), _AMAZON),
    Dialect("WooCommerce orders", ("order number", "order status", "item cost"), _WOOCOMMERCE),
    Dialect("WooCommerce orders", ("quantity refund", "item cost"), _WOOCOMMERCE),
    Dialect(
        "Lightspeed sales",
        ("line type", "receipt number", "details"),
        _names(name="details", net="subtotal", status="", order_status="status"),
    ),
)

CATALOG = _names(
    sku=_SKU,
    handle="handle, url handle",
    name=f"title, name, {_NAME}, {_DESCRIPTION}",
    variant=_VARIANT,
    option1="option1 value",
    option2="option2 value",
    option3="option3 value",
    price=f"variant price, regular price, {_PRICE}",
    cost=f"{_COST}, cost, item cost, cost of goods, average cost, wholesale price, coût, costo, coste, custo",
    category=f"reporting category, {_CATEGORY}",
    supplier=f"{_SUPPLIER}, vendor",
    stock="""available not editable, available, quantity available, available quantity, on hand current,
        on hand, variant inventory qty, inventory quantity, stock on hand, quantity on hand, qty on hand,
        stock quantity, stock qty, stock level, current stock, units in stock, stock,
        afn fulfillable quantity, inventory, current quantity, in stock, quantity, qty, units, count,
        counted, bestand, lagerbestand, menge, quantité, existencias, giacenza, estoque, voorraad""",
    incoming="""incoming not editable, incoming, on order, quantity on order, inbound,
        afn inbound shipped quantity""",
    due="due, due date, expected, expected date, eta",
    date="count date, date counted, counted on, as of, snapshot date, date, datum",
    location=_LOCATION,
    tracked="variant inventory tracker, inventory tracker, track stock, track inventory, manage stock",
    oversold="variant inventory policy, continue selling when out of stock, backorders allowed",
    status="status",
    lead_time="lead time, lead time days, lead days",
    pack="pack, case pack, order multiple",
    minimum="minimum, moq, minimum order quantity",
    shelf_life="shelf life, shelf life days",
    reorder_point="reorder point, reorder level",
    order_up_to="order up to",
)
SHOPIFY_CATALOG = _names(category="type, product type, product category", name="title, product title, name")
STOCK_AT_A_LOCATION = ("current quantity ", "in stock [", "inventory_")
"""How a heading starts that goes on to name a location."""


def find(roles: Names, headings: Sequence[str]) -> dict[str, int]:
    """Each role's place. What a heading adds in brackets, such as a currency, need not be known."""
    places: dict[str, int] = {}
    for spell in (fold, _without_brackets):
        for at, heading in enumerate(headings):
            places.setdefault(spell(heading), at)
    found = {role: [places[name] for name in names if name in places] for role, names in roles.items()}
    return {role: ats[0] for role, ats in found.items() if ats}


def dialect_of(headings: Sequence[str]) -> Dialect | None:
    present = set(map(fold, headings))
    return next((each for each in DIALECTS if present.issuperset(map(fold, each.signs))), None)


def roles_by_name(roles: Mapping[str, tuple[str, ...]]) -> dict[str, str]:
    return {name: role for role, names in roles.items() for name in names}


def _without_brackets(heading: str) -> str:
    """`Name (Billing)` is no product's name, nor is `Lead time (weeks)` in days."""
    before, _, inside = heading.replace("[", "(").partition("(")
    word = fold(inside)
    return fold(before if len(word) <= 3 or word in ("days", "units", "netto", "brutto") else heading)


# -- What the words in an export's cells and headings mean for demand.


class Fate(IntEnum):
    """What becomes of a line. Those from `CANCELLED` on are not demand."""

    SOLD = 0
    REFUNDED = 1
    """Sold, in an order of which some was later paid back."""
    CANCELLED = 2
    VOIDED = 3
    TIP = 4
    SHIPPING = 5
    FEE = 6
    SUMMARY = 7
    NO_PRODUCT = 8
    NO_UNITS = 9
    CORRECTION = 10
    REPEATED = 11
    REVERSED = 12
    REVERSING = 13
    RETURNED = 14


def _any(pattern: str) -> re.Pattern[str]:
    return re.compile("|".join(pattern.split()).replace("_", " "), re.IGNORECASE)


def words_of(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).casefold())


def _says(pattern: re.Pattern[str], text: str) -> bool:
    return bool(pattern.fullmatch(_phrase(text)))


@lru_cache(maxsize=16)
def _phrase(text: str) -> str:
    return " ".join(words_of(text))


# Each must match a whole name: a shipping box, a felt tip and a baby carriage are products.
_SPEED = r"(?:standard|express|free|local|home|next_day|same_day|international|flat_rate|extra|ups|dhl|fedex)"
_CHARGED = r"(?:_(?:fees?|charges?|costs?|protection|insurance|upgrade|(?:and_)?(?:handling|packing)))?"
_NOT_GOODS = {
    Fate.TIP: _any(r"tips? (?:auto_)?gratuity trinkgeld pourboire propina mancia fooi"),
    Fate.SHIPPING: _any(
        rf"""(?:\w+_){{0,2}}(?:shipping|postage){_CHARGED}
        (?:{_SPEED}_)*(?:delivery|carriage|freight){_CHARGED} (?:shipping|delivery)_{_SPEED}
        (?:route_)?package_protection versand(?:kosten)? livraison frais_de_(?:port|livraison)
        (?:gastos_de_)?envío spedizione verzendkosten"""
    ),
    Fate.FEE: _any(
        r"""(?:\w+_){0,3}(?:fees?|surcharge|commission) (?:service|bank|card|handling|cover)_charges? handling
        (?:\w+_){0,2}e?gift_(?:card|voucher|certificate)s?(?:_\d+)* gutschein custom_(?:amount|item|sale)
        discounts? coupon rabatt manual adjustments? (?:adjust_)?bad_debt rounding (?:sales_)?tax vat
        donation"""
    ),
}
_TOTAL = _any(
    r"""(?:(?:grand|sub|daily|day|order|report)_?)?totals?(?:_general|_général|_for_.*)? sum summe
    gesamt(?:summe)? zwischensumme totaal totale итого 合計 合计"""
)
_CALLED_OFF = _any(
    r"""(?:wc_|order_)?cancel(?:l?ed|lation)? storniert storno annulée? cancelad[oa] anulad[oa] annullato
    geannuleerd"""
)
_ENDED = _any(
    r"cancell?ed voided failed declined storniert annulée? cancelad[oa] anulad[oa] annullato geannuleerd"
)
_NOT_QUITE = _any(
    r"not non no nicht partial(?:ly)? partly part teilweise delivery attempt cancellation refund return"
)
_UNFINISHED = _any(r"(?:wc_)?(?:failed|declined|trash|deleted|(?:checkout_)?draft|expired|saved|parked)")
_VOID = _any(r"void(?:ed)?")
_REFUND = _any(
    r"(?:wc_|partially_)?(?:refund|return)(?:ed|s)? retoure? rückgabe erstattet remboursée? devolución"
)
_VOIDED_NAME = re.compile(r"\s*[(\[]void(?:ed)?[)\]]$", re.IGNORECASE)
_PLAIN_VARIANT = _any(r"regular default(?:_title)?")
_PERSONAL_NOTE = re.compile(r"[\s,;]*(?:personali[sz]|engraving\s*:|gift message|custom text).*", re.I | re.S)
_PEOPLE = _any(
    r"""customers? clients? buyers? billing e?mail phone telephone mobile address street zip postcode kunden?
    cliente employee staff cashier"""
)
_CALENDAR = _any(
    r"""date year yr quarter qtr month week weekday day dow hour time season period of the iso name number no
    num enum value index id row unnamed fiscal jahr monat woche kw wochentag tag année mois semaine jour año
    mes semana día"""
)
_UNITS = _any(r"qty qnty quantity quantities units pcs pieces menge anzahl quantité cantidad")
_OTHER_UNITS = _any(
    r"""stock hand inventory available remaining left opening closing price cost value per pack case return\w*
    refund\w* cancel\w* received incoming waste\w* min\w* max\w* reorder"""
)
_FLAG = _any(r"promo(?:tion)?s? onpromotion flag is has on holiday")
_MEASURE = _any(
    r"temp(?:erature)? rainfall precipitation price revenue takings discounts? footfall average avg"
)
_CIRCUMSTANCE = _any(
    r"""(?:(?:public|school|state|bank)_)?holidays? weekend open closed weather rain events? on_sale sale
    campaign tax(?:es)? cash card orders notes? comments? remarks? visitors transactions mean
    refunds? paid profit costs? all(?:_products)?"""
)
_TOTALLED = _any(
    r"""(?:sub)?totals? grand sub running of all net gross daily weekly monthly sales sold units? qty quantity
    items? products? count amount volume demand shop store"""
)
_WEEK_END = _any(r"(?:.*_)?(?:(?:week|wk)_?end(?:ing|ed|s)|(?:week|wk)_end|end_of_(?:the_)?week|w_e)(?:_.*)?")
_EMAIL = re.compile(r"\w@[\w-]+(?:\.[\w-]+)*\.[^\W\d_]{2}")


def fate_of_name(name: str) -> Fate:
    return next((fate for fate, pattern in _NOT_GOODS.items() if _says(pattern, name)), Fate.SOLD)


def fate_of_status(status: str) -> Fate:
    """It may go on to say by whom, or why."""
    words = words_of(status)
    ended = next((at for at, word in enumerate(words) if _ENDED.fullmatch(word)), None)
    has_ended = ended is not None and not any(map(_NOT_QUITE.fullmatch, words[:ended]))
    return fate_of_event(status) or (Fate.CANCELLED if has_ended or _says(_UNFINISHED, status) else Fate.SOLD)


def fate_of_event(kind: str) -> Fate:
    """Its column may be a bare `Type`, under which `Draft` is a beer."""
    meanings = ((_CALLED_OFF, Fate.CANCELLED), (_VOID, Fate.VOIDED), (_REFUND, Fate.REFUNDED))
    return next((fate for pattern, fate in meanings if _says(pattern, kind)), Fate.SOLD)


def fate_of_line_type(kind: str, has_sale_lines: bool) -> Fate:
    """Where some rows are a `Sale Line`, a `Sale` is their sum."""
    words = words_of(kind)
    if words == ["payment"] or (has_sale_lines and words == ["sale"]):
        return Fate.SUMMARY
    return fate_of_name(kind)


def without_void_mark(name: str) -> str:
    return _VOIDED_NAME.sub("", name)


def full_name(name: str, options: list[str]) -> str:
    """As Shopify writes it on an order, without what a customer asked to have written on it."""
    options = [_PERSONAL_NOTE.sub("", option) for option in options]
    variant = " / ".join(option for option in options if option and not _says(_PLAIN_VARIANT, option))
    return f"{name} - {variant}" if name and variant else name


def is_total(text: str) -> bool:
    return _says(_TOTAL, text)


def mentions_total(heading: str) -> bool:
    """It may still be a toothpaste."""
    return not {"total", "totals", "subtotal"}.isdisjoint(words_of(heading))


def is_week_end(heading: str) -> bool:
    return _says(_WEEK_END, heading)


def has_email(text: str) -> bool:
    return "@" in text and bool(_EMAIL.search(text))


def is_about_people(heading: str) -> bool:
    return any(map(_PEOPLE.fullmatch, words_of(heading)))


def is_about_units(heading: str) -> bool:
    words = words_of(heading)
    return any(map(_UNITS.fullmatch, words)) and not any(map(_OTHER_UNITS.fullmatch, words))


def is_calendar(heading: str) -> bool:
    words = words_of(heading)
    return all(_CALENDAR.fullmatch(word) for word in words if word != "0" or len(words) == 1)


def is_no_product(heading: str, is_zero_or_one: bool) -> bool:
    """A total, a flag, a price or the weather, among the products of a wide table."""
    words = words_of(heading)
    if mentions_total(heading):
        rest = " ".join(word for word in words if not _TOTALLED.fullmatch(word))
        return is_calendar(rest) or is_no_product(rest, is_zero_or_one)
    is_flag = (is_zero_or_one or len(words) == 1) and any(map(_FLAG.fullmatch, words))
    marked = is_flag or any(map(_MEASURE.fullmatch, words[:1] + words[-1:]))
    return marked or is_total(heading) or _says(_CIRCUMSTANCE, heading) or _says(_PEOPLE, heading)
