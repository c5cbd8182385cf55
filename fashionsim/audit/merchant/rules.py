"""The rules for a real shop: an episode's rules without their false alarms, and some more.

Stock may be negative if it is untracked or may be oversold, a gift card needs no SKU, and a price may follow
the weight or pack size. A barcode is checked as a GTIN only if it looks like one, since shops make up codes
of their own.
"""

import itertools
import re
import statistics
from collections.abc import Iterable, Iterator, Sequence

from fashionsim.audit.records import ONLY_VARIANT, Collection, Product, Slot, Store, Variant, shared_handles
from fashionsim.audit.rules import (
    EXPONENT,
    PRICE_RATIO,
    RULES,
    SEVERITIES,
    Finding,
    Rule,
    check_order,
    check_product,
    repeats,
)
from fashionsim.audit.text import quote_value
from fashionsim.io.tables import is_nothing

# Only variants of one product are compared, so weights, volumes and lengths need no common scale.
_UNITS = {
    unit: size
    for units, size in {
        "mg": 0.001,
        "g gr gram grams ml cm gb": 1,
        "kg kilo kilos l litre litres liter liters tb": 1000,
        "oz ounce ounces": 28.35,
        "lb lbs pound pounds": 453.6,
        "cl": 10,
        "gal gallon gallons": 3785,
        "m metre metres meter meters": 100,
        "ft foot feet": 30.48,
        "yd yard yards": 91.44,
        "x × pack packs pk pc pcs piece pieces ct count pair pairs unit units bottles cans month months": 1,
        "dozen year years": 12,
    }.items()
    for unit in units.split()
}
_NUMBER = r"\d{1,3}/[1-9]\d?|\d{1,9}(?:[.,]\d{1,3})?"
_AMOUNT = re.compile(
    rf"(?P<lead>\bof |\bx ?|[$€£¥₹] ?)?(?P<number>{_NUMBER})"
    rf"(?:[\s-]?(?:fl\.? ?)?(?P<unit>{'|'.join(_UNITS)})(?![^\W\d]))?",
    re.IGNORECASE,
)
_COUNTS = {"half dozen": "6 pack", "dozen": "12 pack", "pair": "2 pack"}
_COUNT = re.compile(rf"(?<!\d )\b(?:{'|'.join(_COUNTS)})\b", re.IGNORECASE)
_MAX_DISCOUNT_RATIO = 2
"""The largest ratio between the unit prices of packs that a bulk discount can explain."""

_GTIN_LENGTHS = (8, 12, 13, 14)
# In 7,41361E+11 the comma is a decimal mark, and a label prints one UPC as 0 36000 29145 2.
_CODE_SEPARATOR = re.compile(r"[;|\n]|,(?!\d+[eE])|(?<=\d{8}) +(?=\d{8})")
_NO_CODE = re.compile(r"0+|does not apply|not applicable", re.IGNORECASE)
_TYPE_PREFIX = re.compile(r"^(?:(?:upc|ean|isbn|gtin|asin)\s*:\s*)?'?", re.IGNORECASE)
_SHARE_THAT_PASS = 0.8

_REAL_SHOP_RULES = {
    "shared_handle": Rule("listing", "high", "an earlier product has the same handle"),
    "missing_option": Rule("listing", "high", "the variant has no value for one of the product's options"),
    "duplicate_variant": Rule("listing", "high", "an earlier variant of the product has the same options"),
    "broken_collection_rule": Rule(
        "collections", "high", "a smart collection selects nothing, though its title is a type or a vendor"
    ),
    "unpublished_product": Rule("listing", "medium", "the product is active, but not on the online store"),
    "copied_title": Rule("listing", "medium", "the title is still marked as a copy"),
    "duplicate_barcode": Rule("inventory", "medium", "an earlier variant has the same barcode"),
    "bad_barcode": Rule("inventory", "medium", "the barcode has lost a leading zero, or fails its check"),
    "sku_exponent": Rule("inventory", "medium", "a spreadsheet turned the SKU into an exponent"),
    "empty_collection": Rule("collections", "medium", "a collection has no products"),
}
# A real shop does not say what belongs in a hand-picked collection, or which metafields it requires.
_UNKNOWABLE = ("missing_from_collection", "wrong_collection", "missing_metafield")
_FIRST = ("unpublished_product", "copied_title")

SHOP_RULES = dict(
    sorted(
        ((name, rule) for name, rule in (RULES | _REAL_SHOP_RULES).items() if name not in _UNKNOWABLE),
        key=lambda each: (SEVERITIES.index(each[1].severity), each[0] not in _FIRST),
    )
)
"""Every rule for a real shop, costliest first."""

COPY_MARK = re.compile(
    r"^copy of |\s?\((?:copy|copie|copia|cópia|kopie|kopia|kopi|コピー)(?: \d+)?\)",
    re.IGNORECASE,
)
_HOME_PAGE = "frontpage"
"""The collection that every shop is given, and that many never use."""


def _explained_prices(product: Product) -> set[str]:
    """Return the ids of the variants whose price follows their weight or pack size."""
    priced = _priced(product)
    found = {each.id for each in priced if any(_is_its_price(value, each) for value in each.options)}
    for amounts in ([each.grams for each in priced], [_amount(each) or 1.0 for each in priced]):
        found.update(_priced_by_amount(priced, amounts, is_sure=True))
    # A bare number may be a count or a print's size, and may as well be a shoe's.
    found.update(_priced_by_amount(priced, [_amount(each, bare=True) for each in priced], is_sure=False))
    return found


def _mispriced_packs(product: Product) -> Iterator[tuple[Variant, float]]:
    """Yield each pack cheaper than a smaller one or dearer than a larger, with its expected price."""
    if len(product.option_names) != 1 or len(priced := _priced(product)) < 3:
        return
    if len({each.price for each in priced}) == 1:
        return
    amounts = list(map(_amount, priced))
    if not all(amounts) or len({_AMOUNT.sub("", each.title).strip() for each in priced}) > 1:
        return
    packs = sorted(zip(priced, amounts, strict=True), key=lambda pack: pack[0].price / pack[1])
    for (odd, size), others in ((packs[0], packs[1:]), (packs[-1], packs[:-1])):
        rates, sizes = [each.price / amount for each, amount in others], [amount for _, amount in others]
        expected = statistics.median(rates) * size
        is_proportional = (
            rates[-1] < rates[0] * _MAX_DISCOUNT_RATIO and max(sizes) >= min(sizes) * _MAX_DISCOUNT_RATIO
        )
        is_inverted = any((each.price - odd.price) * (amount - size) < 0 for each, amount in others)
        if (
            is_proportional
            and is_inverted
            and not expected / PRICE_RATIO <= odd.price <= expected * PRICE_RATIO
        ):
            yield odd, expected


def _priced(product: Product) -> list[Variant]:
    return [each for each in product.variants if each.price > 0]


def _priced_by_amount(variants: Sequence[Variant], amounts: Sequence[float], is_sure: bool) -> Iterator[str]:
    """Yield the variants whose price is proportional to the amount, or rises more slowly than it."""
    packs = [(each, amount) for each, amount in zip(variants, amounts, strict=True) if amount]
    if len(packs) <= len(variants) / 2:
        return
    by_amount: dict[float, list[float]] = {}
    for each, amount in sorted(packs, key=lambda pack: pack[1]):
        by_amount.setdefault(amount, []).append(each.price)
    steps = list(itertools.pairwise(map(statistics.median, by_amount.values())))
    rises = bool(steps) and all(small < large for small, large in steps)
    usual = statistics.median(each.price for each in variants)
    rate = statistics.median(each.price / amount for each, amount in packs)
    for each, amount in packs if rises or is_sure else ():
        bounds = [rate * amount / PRICE_RATIO, rate * amount * PRICE_RATIO, *[usual] * rises]
        if min(bounds) <= each.price <= max(bounds):
            yield each.id


def _is_its_price(value: str, variant: Variant) -> bool:
    """Whether an option's value is the price itself, as for a voucher or a donation."""
    return bool(re.fullmatch(_NUMBER, value)) and _number(value) == variant.price


def _amount(variant: Variant, bare: bool = False) -> float:
    """Return 500 for `500 g`, 3,000 for `6 x 500 g` and 12 for `Box of 12`, or 0 if no amount is named."""
    amount, named = 1.0, False
    for found in _AMOUNT.finditer(_COUNT.sub(lambda word: _COUNTS.get(word[0].lower(), ""), variant.title)):
        if bare or found["lead"] or found["unit"]:
            amount, named = (
                amount * _number(found["number"]) * _UNITS.get((found["unit"] or "").lower(), 1),
                True,
            )
    return amount * named


def _number(text: str) -> float:
    whole, _, divisor = re.sub(r",(?=\d{3})", "", text).replace(",", ".").partition("/")
    return float(whole) / float(divisor or 1)


def codes_in(cell: str) -> list[str]:
    """Split a cell into its barcodes, without their type prefixes. A placeholder such as `N/A` is no code."""
    if not cell or cell.isdecimal():
        return [cell] if cell.strip("0") else []
    codes = (_TYPE_PREFIX.sub("", piece.strip()) for piece in _CODE_SEPARATOR.split(cell))
    return [code for code in codes if not is_nothing(code) and not _NO_CODE.fullmatch(code)]


def _has_valid_check_digit(digits: str) -> bool:
    """Whether the last digit is the right GS1 check digit. It sums ASCII codes, less 48 for each digit."""
    odd, even = digits[::-2].encode(), digits[-2::-2].encode()
    return (sum(odd) - 48 * len(odd) + 3 * (sum(even) - 48 * len(even))) % 10 == 0


def _is_digits(code: str) -> bool:
    return code.isascii() and code.isdecimal()


def _upc_e_to_upc_a(upc_e: str) -> str:
    """Return the UPC that an eight-digit UPC-E stands for, and takes its check digit from."""
    body, last = upc_e[1:6], upc_e[6]
    if last in "012":
        middle = f"{body[:2]}{last}0000{body[2:]}"
    elif last in "34":
        middle = f"{body[: int(last)]}00000{body[int(last) :]}"
    else:
        middle = f"{body}0000{last}"
    return upc_e[0] + middle + upc_e[7]


def is_gtin(code: str) -> bool:
    if len(code) not in _GTIN_LENGTHS or not _is_digits(code):
        return False
    return _has_valid_check_digit(code) or (
        len(code) == 8 and code[0] in "01" and _has_valid_check_digit(_upc_e_to_upc_a(code))
    )


def has_wrong_check_digit(code: str) -> bool:
    return len(code) in _GTIN_LENGTHS and _is_digits(code) and not is_gtin(code)


def has_lost_zero(code: str) -> bool:
    return len(code) == 11 and is_gtin(f"0{code}")


def _normalized_codes(cell: str) -> list[str]:
    """Normalize a cell's codes as a scanner would, ignoring leading zeros. Exponents are dropped."""
    return [
        code.zfill(14) if (len(code) in _GTIN_LENGTHS and code.isdecimal()) or has_lost_zero(code) else code
        for code in codes_in(cell)
        if code.isdecimal() or not EXPONENT.fullmatch(code)
    ]


def are_gtins(cells: Iterable[str]) -> bool:
    """Whether a shop's 11-digit codes can be taken for UPCs. One made-up code in ten passes by chance."""
    codes = {code for cell in cells for code in codes_in(cell) if not EXPONENT.fullmatch(code)}
    short = [code for code in codes if len(code) == 11 and _is_digits(code)]
    others = [code for code in codes if not has_lost_zero(code)]
    whole = sum(map(is_gtin, others))
    return 0 < whole >= len(others) / 2 and sum(map(has_lost_zero, short)) >= _SHARE_THAT_PASS * len(short)


def with_zeros(cell: str) -> str:
    """Put back each lost leading zero, and leave the rest of the cell as it was."""
    lost = set(filter(has_lost_zero, codes_in(cell)))
    return re.sub(r"\d+", lambda digits: "0" * (digits[0] in lost) + digits[0], cell)


def scan_shop(store: Store, include_archived: bool = False) -> list[Finding]:
    """Find every issue in a real shop, at most one in each slot."""
    products = [each for each in store.products.values() if include_archived or each.status != "archived"]
    found = [finding for product in products for finding in _product(product)]
    found += _shared_codes(products)
    checked = {product.id for product in products}
    # An archived product keeps its handle, and an import makes every handle lower-case.
    for product, first in shared_handles(store.products.values(), str.lower):
        if product.id in checked:
            message = f"the handle is also that of {first.title}, in row {first.row}"
            found.append(Finding("shared_handle", Slot(product.id, "identity"), product.handle, message))
    for collection in store.collections.values():
        found += _collection(collection)
    for order in store.orders.values():
        found += check_order(order)
    return found


def name_of_variant(variant: Variant) -> str:
    return "" if variant.title == ONLY_VARIANT else variant.title


def _product(product: Product) -> list[Finding]:
    found = _without_false_alarms(check_product(product), product)
    for pack, expected in _mispriced_packs(product):
        slot = Slot(product.id, "price", pack.id)
        if all(each.slot != slot for each in found):
            message = (
                f"the price {pack.price:.2f} is far from the {expected:.2f} that the other sizes suggest"
            )
            found.append(_finding("price_outlier", slot, pack.price, message))
    if "" in product.option_names:
        found.append(_finding("missing_option", Slot(product.id, "options"), "", "an option has no name"))
    if product.status == "active" and not product.published:
        found.append(_finding("unpublished_product", Slot(product.id, "status"), product.status))
    if COPY_MARK.search(product.title):
        found.append(_finding("copied_title", Slot(product.id, "title"), product.title))
    seen: dict[tuple[str, ...], Variant] = {}
    for variant in product.variants:
        if variant.barcode and (fault := _barcode_fault(variant.barcode)):
            found.append(
                _finding(fault[0], Slot(product.id, "barcode", variant.id), variant.barcode, fault[1])
            )
        if EXPONENT.fullmatch(variant.sku):
            message = f"a spreadsheet turned the SKU into {variant.sku}"
            found.append(_finding("sku_exponent", Slot(product.id, "sku", variant.id), variant.sku, message))
        if "" in variant.options:
            pairs = zip(product.option_names, variant.options, strict=True)
            lacking = (name or "value for an option" for name, value in pairs if not value)
            message = f"the variant has no {' and no '.join(lacking)}"
            found.append(_finding("missing_option", Slot(product.id, "options", variant.id), "", message))
        elif variant.options and (first := seen.setdefault(variant.options, variant)) is not variant:
            message = f"the variant in row {first.row} has the same options" if first.row else ""
            slot = Slot(product.id, "options", variant.id)
            found.append(_finding("duplicate_variant", slot, variant.title, message))
    return found


def _finding(rule: str, slot: Slot, value: object, message: str = "") -> Finding:
    return Finding(rule, slot, value, message or SHOP_RULES[rule].meaning)


def _without_false_alarms(findings: list[Finding], product: Product) -> list[Finding]:
    """Drop the findings that are no faults in a real shop.

    `barcode_exponent` is dropped because `_barcode_fault` finds it again, in a cell of any number of codes.
    """
    rules, excused = {each.rule for each in findings}, dict[str, set[str]]()
    if "negative_stock" in rules:
        excused["negative_stock"] = {each.id for each in product.variants if not each.counted}
    if "price_outlier" in rules:
        excused["price_outlier"] = _explained_prices(product)
    dropped = ("barcode_exponent", "missing_sku") if product.gift_card else ("barcode_exponent",)
    return [
        each
        for each in findings
        if each.rule not in dropped and each.slot.part not in excused.get(each.rule, ())
    ]


def _barcode_fault(cell: str) -> tuple[str, str] | None:
    codes = codes_in(cell)
    for code in filter(EXPONENT.fullmatch, codes):
        return "barcode_exponent", f"a spreadsheet turned the barcode into {code}"
    for code in codes:
        if has_wrong_check_digit(code):
            return "bad_barcode", f"the barcode {code} has a wrong check digit"
    for code in filter(has_lost_zero, codes):
        return "bad_barcode", f"the barcode {code} has lost its leading zero"
    return None


def _shared_codes(products: Sequence[Product]) -> Iterator[Finding]:
    """Find duplicate SKUs and barcodes, except those that a spreadsheet may have rounded alike."""
    for product, variant, sku, holder, first in repeats(products, lambda each: (each.sku,)):
        if not EXPONENT.fullmatch(sku):
            message = f"the SKU {quote_value(sku)} is also on {_label(holder, first)}"
            yield Finding("duplicate_sku", Slot(product.id, "sku", variant.id), sku, message)
    last = None
    for product, variant, _, holder, first in repeats(products, lambda each: _normalized_codes(each.barcode)):
        if variant is not last:
            message, last = (
                f"the barcode {quote_value(variant.barcode)} is also on {_label(holder, first)}",
                variant,
            )
            # A slot of its own, or repairing a damaged code would reveal a new issue.
            yield Finding("duplicate_barcode", Slot(product.id, "gtin", variant.id), variant.barcode, message)


def _label(product: Product, variant: Variant) -> str:
    return f"{product.title} ({name})" if (name := name_of_variant(variant)) else product.title


def _collection(collection: Collection) -> Iterator[Finding]:
    if collection.members or not collection.published or collection.id == _HOME_PAGE:
        return
    if collection.kind == "smart" and collection.criterion and collection.eligible:
        message = (
            f"its conditions select nothing, though it is the {collection.criterion.column} of"
            f" {len(collection.eligible):,} of the shop's products"
        )
        yield Finding("broken_collection_rule", Slot(collection.id, "rules"), collection.rules, message)
    else:
        yield _finding(
            "empty_collection", Slot(collection.id, "members"), (), "the collection has no products"
        )
