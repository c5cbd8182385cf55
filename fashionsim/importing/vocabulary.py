"""What the words in an export's cells and unknown headings say about whether a line is a sale."""

import html
import re
import unicodedata
from enum import IntEnum
from functools import lru_cache


class LineKind(IntEnum):
    """What a line of an export turns out to be. Only the first two kinds are demand."""

    SOLD = 0
    PARTLY_REFUNDED = 1
    REFUNDED = 2
    """A sale that was wholly paid back, so that its goods returned to the shelf."""
    CANCELLED = 3
    VOIDED = 4
    MOVEMENT = 5
    """A purchase, a transfer, a write-off, a payout or the like."""
    SKIPPED = 6
    TIP = 7
    SHIPPING = 8
    FEE = 9
    SUMMARY = 10
    NO_PRODUCT = 11
    NO_UNITS = 12
    CORRECTION = 13
    OTHER_CHANNEL = 14
    REPEATED = 15
    REVERSED = 16
    """A sale that a later return undoes. That return is `REVERSING`."""
    REVERSING = 17
    RETURNED = 18
    """A return that matches no sale."""
    DISCOUNT = 19
    """A line of its own that takes money off its order."""
    REPAYMENT = 20
    """A refund that names its order, but no quantity."""


# Indian scripts and Thai write vowels as marks, which `\w` leaves out.
_WORD = re.compile(r"[\w\u0900-\u0e7f]+")
_CAMEL_CASE = re.compile(r"(?<=[a-z])(?=[A-Z])")
_ENTITY = re.compile(r"&(?:amp|quot|apos|lt|gt|nbsp|#\d{2,6}|#x[\da-fA-F]{2,5});")


def _any_of(pattern: str) -> re.Pattern[str]:
    """White space separates the alternatives, and `_` stands for a space within one."""
    alternatives = unicodedata.normalize("NFKC", pattern).split()
    return re.compile("|".join(alternatives).replace("_", " "), re.IGNORECASE)


def words_of(text: str) -> list[str]:
    text = text if text.isascii() else unicodedata.normalize("NFKC", text).replace("İ", "I")
    return _WORD.findall(_CAMEL_CASE.sub(" ", text).casefold().replace("_", " "))


def _is_whole_match(pattern: re.Pattern[str], text: str) -> bool:
    return bool(pattern.fullmatch(_phrase(text)))


@lru_cache(maxsize=16)
def _phrase(text: str) -> str:
    return " ".join(words_of(text))


# Each must match a whole name: a shipping box, a felt tip and a baby carriage are products.
_SPEED = r"(?:standard|express|free|local|home|next_day|same_day|international|flat_rate|extra|ups|dhl|fedex)"
_CHARGED = r"(?:_(?:fees?|charges?|costs?|protection|insurance|upgrade|(?:and_)?(?:handling|packing)))?"
_NOT_GOODS = {
    LineKind.TIP: _any_of(r"tips? (?:auto_)?gratuity trinkgeld pourboire propina mancia fooi"),
    LineKind.SHIPPING: _any_of(
        rf"""(?:\w+_){{0,2}}(?:shipping|postage){_CHARGED}
        (?:{_SPEED}_)*(?:delivery|carriage|freight){_CHARGED} (?:shipping|delivery)_{_SPEED}
        (?:route_)?package_protection versand(?:kosten)? livraison frais_de_(?:port|livraison)
        (?:gastos_de_)?envío spedizione verzendkosten"""
    ),
    LineKind.FEE: _any_of(
        r"""(?:\w+_){0,3}(?:fees?|surcharge|commission) (?:service|bank|card|handling|cover)_charges? handling
        (?:\w+_){0,2}e?gift_(?:card|voucher|certificate)s?(?:_\d+)* gutschein custom_(?:amount|item|sale)
        manual adjustments? (?:adjust_)?bad_debt rounding (?:sales_)?tax vat
        donation add_value"""
    ),
    LineKind.DISCOUNT: _any_of(r"discounts? coupon rabatt"),
}
_TOTAL = _any_of(
    r"""(?:(?:grand|sub|daily|day|order|report)_?)?totals?(?:_general|_général|_for_.*)? sum summe
    gesamt(?:summe)? zwischensumme sous_total totaal totale итого всего 合計 合计 小計 小计 합계"""
)
# These match single words of a status or a type.
_CANCELLED = _any_of(
    r"""cancell?(?:ed|ation)? failed declined rejected storn(?:o|iert) abgebrochen
    annul(?:ée?|lat[oa]|e?rad|leret) cancelad[oa] anulad[oa] geannuleerd anulowan[aeoy] zrušen[aoáý]?
    peru(?:ute)?ttu avbruten
    makulerad törölve anulat[aă]? otkazano ακυρ\w+ ملغ\w* מבוטל kansellert iptal (?:di)?batal(?:kan)? hủy huỷ
    отмен\w+ скасован\w+ \w*キャンセル\w* \w*取消\w* \w*취소\w* ยกเลิก\S* 不成立 रद्द لغو
    atšauktas? atcelts tühistatud preklicano stornirano sztornó\w* отказан\w* анулиран\w*"""
)
_VOID = _any_of(r"void(?:ed)?")
_REFUND = _any_of(
    r"""refund(?:ed|s)? return(?:ed|s)? retoure? rückgabe (?:rück)?erstatt(?:et|ung) gutschrift remboursée?
    remboursement devoluci[oó]n reembols(?:o|ad[oa]) devolução rimborsat[oa] terugbetaald dikembalikan
    возврат 返品\w* 退款\w* 환불\w*"""
)
_PARTLY = _any_of(r"partial(?:ly)? partly part teilweise partiellement parcial(?:mente)? parzialmente")
_NOT_FINAL = _any_of(r"not non no nicht delivery attempt request(?:ed)? denied can may pode puede")
_APPROVED = _any_of(r"approved accepted completed? disetujui aprovad[oa] aprobad[oa] thuận \S*ยอมรับแล้ว")
_SALE = _any_of(
    r"""sales? sold sell invoiced? orders? ordered verkauf vente venta venda vendita verkoop penjualan
        продажа"""
)
_IN_ORDER = _any_of(
    r"""paid unpaid payment complete[d]? closed open active new ok success(?:ful)? done final(?:i[sz]ed)?
    posted settled approved accepted confirmed authori[sz]ed captured pending process(?:ing|ed) progress hold
    await(?:ing)? waiting ready (?:un)?ship(?:ped|ping|ment)? dispatched despatched sent transit
    deliver(?:y|ed) (?:un)?fulfill?ed received collected picked pick_?up packed placed created partial(?:ly)?
    layby layaway (?:on)?account backorder(?:ed)? preorder resolved disputed due overdue served normal regular
    standard cash card credit debit online web pos store instore retail wholesale dine takeaway takeout
    exchange bezahlt abgeschlossen versendet versandt geliefert offen bearbeitung payée? terminée? livrée?
    expédiée? pagad[oa] completad[oa] entregad[oa] enviad[oa] cerrad[oa] pendiente pago concluído entregue
    completato pagato spedito consegnato betaald voltooid verzonden selesai (?:di)?kirim terkirim diterima tất
    (?:di)?bayar enviar comprador giao chuyển nhận chờ hoàn_thành
    released deferred 已?完成 運送中 [待已]出貨 已送達 尚未付款
    สำเร็จ\S* (?:การ|ที่ต้อง)จัดส่ง จัดส่ง(?:สำเร็จ)?แล้ว ผู้ซื้อได้รับ\S* ยังไม่ชำระ"""
)
# These match a whole status or type, except that a movement may be part of one.
_UNFINISHED = _any_of(r"(?:wc_)?(?:trash|deleted|(?:checkout_)?draft|expired|saved|parked|quote|estimate)")
_CREDIT_NOTE = _any_of(r"credit_(?:note|memo)")
_PURCHASE = _any_of(r"purchases?")
_MOVEMENT = _any_of(
    r"""purchases? transfers? write_?offs? written_off adjustments? adjmt waste wastage spoilage damaged?
    shrink(?:age)? removals? disposals? restock stock_?take recount payouts? withdrawal loss lost theft scrap
    (?:goods|stock)_(?:in|received|receipt|count) opening_(?:stock|balance) shipping_label fees? einkauf
    wareneingang umlagerung inventur achat compra traspaso ajuste merma"""
)
_PAYMENT_EVENT = _any_of(r"holds? claims? disputes? chargebacks? retrocharge reserves? liquidations?")
_HAS_MOVEMENT = re.compile(rf"(?<!bank )\b(?:{_MOVEMENT.pattern})\b")
_STATUS_HEADING = _any_of(
    r"""\w*status\w* statut estado stato situação durum\w* stav állapot\w* статус κατάσταση \w*حالة \w*状态
    \w*狀態 \w*ステータス \w*상태 thái สถานะ\S*
    tila būsena būklė stāvoklis olek staatus stanje stare staða tilstand
    toestand zustand état estat situación estatus
    стан състояние состояние מצב \u05e1\u05d8\u05d8\u05d5\u05e1 وضعیت स्थिति 状況"""
)
_STAGE_HEADING = _any_of(r"state stage outcome result stan hali")
"""These may be a status, or something else such as a part of a country."""
_HARMLESS_HEADING = _any_of(
    r"""country city town region province area state payment method paid tender cash card brand group class
    gender segment source notes? comments? user seller server waiter table terminal register device currency
    pago pagamento paiement règlement zahl\w+ betal\w+ pembayaran toán ödeme płatnoś\w+ maksu\w+ оплат\w+
    \w*支[払付]\w* \w*付款\w* 결제\w* país pays land región région ciudad cidade città ville stadt vendeur
    vendedor verkäufer género catégorie"""
)
_TYPE_HEADING = _any_of(r"types? typ tipo kind action activity reason movement operation")
_OTHER_STATUS = _any_of(
    r"""fulfill?ment shipping shipment delivery payout marital tax product listing stock inventory member\w*
    loyalty print\w* sync\w* export\w*"""
)
_VOIDED_NAME = re.compile(r"\s*[(\[]void(?:ed)?[)\]]$", re.IGNORECASE)
_PLAIN_VARIANT = _any_of(r"regular default(?:_title)?")
_PERSONAL_NOTE = re.compile(
    r"[\s,;]*(?:personali[sz]|personnalis|engraving\s*:|gift message|custom text).*", re.I | re.S
)
_PEOPLE = _any_of(
    r"""customers? clients? buyers? billing e?mail phone telephone mobile address street zip postcode kunden?
    cliente employee staff cashier"""
)
_CALENDAR = _any_of(
    r"""date year yr quarter qtr month week weekday day dow hour time season period of the iso name number no
    num enum value index id row unnamed fiscal jahr monat woche kw wochentag tag année mois semaine jour año
    mes semana día"""
)
_UNITS = _any_of(r"qty qnty quantity quantities units pcs pieces menge anzahl quantité cantidad")
_OTHER_UNITS = _any_of(
    r"""stock hand inventory available remaining left opening closing price cost value per pack case return\w*
    refund\w* cancel\w* received incoming waste\w* min\w* max\w* reorder"""
)
_DISCOUNT = _any_of(r"discounts? disc rabatt remise descuentos? sconto desconto diskon korting")
_OTHER_DISCOUNT = _any_of(r"shipping delivery price after before code id name type applied is has flag max")
_SUM = _any_of(r"amount total refund(?:ed)? value")
_FLAG = _any_of(r"promo(?:tion)?s? onpromotion flag is has on holiday")
_MEASURE = _any_of(
    r"temp(?:erature)? rainfall precipitation price revenue takings discounts? footfall average avg"
)
_CONTEXT = _any_of(
    r"""(?:(?:public|school|state|bank)_)?holidays? weekend open closed weather rain events? on_sale sale
    campaign tax(?:es)? cash card orders notes? comments? remarks? visitors transactions mean
    refunds? paid profit costs? all(?:_products)?"""
)
_TOTAL_WORDS = _any_of(
    r"""(?:sub)?totals? grand sub running of all net gross daily weekly monthly sales sold units? qty quantity
    items? products? count amount volume demand shop store"""
)
_WEEK_END = _any_of(
    r"(?:.*_)?(?:(?:week|wk)_?end(?:ing|ed|s)|(?:week|wk)_end|end_of_(?:the_)?week|w_e)(?:_.*)?"
)
_EMAIL = re.compile(r"\w@[\w-]+(?:\.[\w-]+)*\.[^\W\d_]{2}")


def kind_of_name(name: str) -> LineKind:
    """Whether a product's name is that of a tip, of shipping, of a fee or of a discount."""
    return next(
        (kind for kind, pattern in _NOT_GOODS.items() if _is_whole_match(pattern, name)), LineKind.SOLD
    )


def kind_of_status(status: str) -> LineKind | None:
    """What a status says of its line, or None if its words are unknown. It may add who cancelled, or why."""
    words = words_of(status)
    is_partial, is_open = (any(map(pattern.fullmatch, words)) for pattern in (_PARTLY, _NOT_FINAL))
    for pattern, kind in ((_CANCELLED, LineKind.CANCELLED), (_VOID, LineKind.VOIDED)):
        if (at := next((at for at, word in enumerate(words) if pattern.fullmatch(word)), None)) is not None:
            # In `Refund cancelled` and `Delivery failed`, the sale stands.
            is_qualified = any(_REFUND.fullmatch(word) or _NOT_FINAL.fullmatch(word) for word in words[:at])
            is_request = any(word.startswith("request") for word in words)
            return LineKind.SOLD if is_partial or is_qualified or is_request else kind
    if any(map(_REFUND.fullmatch, words)) or _is_whole_match(_CREDIT_NOTE, status):
        return LineKind.SOLD if is_open else LineKind.PARTLY_REFUNDED if is_partial else LineKind.REFUNDED
    if _is_whole_match(_UNFINISHED, status):
        return LineKind.CANCELLED
    is_known = any(_SALE.fullmatch(each) or _IN_ORDER.fullmatch(each) for each in (*words, " ".join(words)))
    return LineKind.SOLD if is_known or not words else None


def kind_of_refund(text: str) -> LineKind:
    """What a cell under a heading such as `Refund Status` says. A return that is only asked for is none."""
    words = [word for word in words_of(text) if not word.startswith("request")]
    if any(map(_PARTLY.fullmatch, words)):
        return LineKind.PARTLY_REFUNDED
    is_done = any(_APPROVED.fullmatch(word) or word in ("refunded", "returned") for word in words)
    return LineKind.REFUNDED if is_done and not any(map(_NOT_FINAL.fullmatch, words)) else LineKind.SOLD


def kind_of_type(text: str, has_sales: bool) -> LineKind | None:
    """What a type of transaction says of its line. In a column without `Sale`, a `Purchase` is a sale."""
    if not has_sales and _is_whole_match(_PURCHASE, text):
        return LineKind.SOLD
    return LineKind.MOVEMENT if _HAS_MOVEMENT.search(_phrase(text)) else kind_of_status(text)


def is_payment_event(text: str) -> bool:
    """Whether a type is like `Hold` or `Claim`, whose row repeats the goods of an order."""
    return any(map(_PAYMENT_EVENT.fullmatch, words_of(text)))


def is_sale_type(text: str) -> bool:
    return any(map(_SALE.fullmatch, words_of(text))) and kind_of_type(text, True) == LineKind.SOLD


def is_transaction_type(text: str) -> bool:
    """Whether a value shows that a bare `Type` is not the product's, under which `Draft` is a beer."""
    kind = kind_of_type(text, True)
    return is_sale_type(text) or bool(kind and not _is_whole_match(_UNFINISHED, text))


def is_cancellation(text: str) -> bool:
    """Whether a cell is a word for cancelled or voided, and nothing else."""
    return len(text) < 20 and any(_is_whole_match(pattern, text) for pattern in (_CANCELLED, _VOID))


def is_return(text: str) -> bool:
    """Whether a cell is a word for returned or refunded, and nothing else."""
    return _is_whole_match(_REFUND, text)


def may_be_stage(heading: str) -> bool:
    return _is_whole_match(_STAGE_HEADING, heading)


def is_harmless(heading: str) -> bool:
    """Whether a heading is known to say nothing of a line's being a sale."""
    return is_calendar(heading) or any(map(_HARMLESS_HEADING.fullmatch, words_of(heading)))


def may_be_status(heading: str) -> bool:
    words = words_of(heading)
    is_other = any(map(_OTHER_STATUS.fullmatch, words)) or is_about_people(heading)
    return any(map(_STATUS_HEADING.fullmatch, words)) and not is_other


def may_be_type(heading: str) -> bool:
    return any(map(_TYPE_HEADING.fullmatch, words_of(heading))) and not is_about_people(heading)


def kind_of_line_type(text: str, has_sale_lines: bool) -> LineKind:
    """What a line's own type says. Where some rows are a `Sale Line`, a `Sale` is their sum."""
    words = words_of(text)
    if words == ["payment"] or (has_sale_lines and words == ["sale"]):
        return LineKind.SUMMARY
    return kind_of_name(text)


def without_entities(text: str) -> str:
    """Etsy and WooCommerce write some titles as HTML, with `&amp;` and `&#39;`."""
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text) if "&" in text else text


def without_void_mark(name: str) -> str:
    return _VOIDED_NAME.sub("", name)


def full_name(name: str, options: list[str]) -> str:
    """The name with its options, as Shopify writes it on an order. Personalised text is left out."""
    options = [_PERSONAL_NOTE.sub("", option) for option in options]
    variant = " / ".join(
        option for option in options if option and not _is_whole_match(_PLAIN_VARIANT, option)
    )
    return f"{name} - {variant}" if name and variant else name


def is_total(text: str) -> bool:
    return _is_whole_match(_TOTAL, text)


def mentions_total(heading: str) -> bool:
    """Whether a heading has the word, as a toothpaste's name may too."""
    return any(map(_TOTAL.fullmatch, words_of(heading)))


def is_week_end(heading: str) -> bool:
    """Whether a heading is like `Week Ending`. Its dates move back six days, to their week's start."""
    return _is_whole_match(_WEEK_END, heading)


def has_email(text: str) -> bool:
    return "@" in text and bool(_EMAIL.search(text))


def is_about_people(heading: str) -> bool:
    return any(map(_PEOPLE.fullmatch, words_of(heading)))


def is_about_units(heading: str) -> bool:
    words = words_of(heading)
    return any(map(_UNITS.fullmatch, words)) and not any(map(_OTHER_UNITS.fullmatch, words))


def is_about_discounts(heading: str) -> bool:
    words = words_of(heading)
    return any(map(_DISCOUNT.fullmatch, words)) and not any(map(_OTHER_DISCOUNT.fullmatch, words))


def is_about_sums(heading: str) -> bool:
    return any(map(_SUM.fullmatch, words_of(heading)))


def is_calendar(heading: str) -> bool:
    words = words_of(heading)
    return all(_CALENDAR.fullmatch(word) for word in words if word != "0" or len(words) == 1)


def is_no_product(heading: str, is_zero_or_one: bool) -> bool:
    """Whether a column of a wide table is a total, a flag, a price or the weather."""
    words = words_of(heading)
    if mentions_total(heading):
        rest = " ".join(word for word in words if not _TOTAL_WORDS.fullmatch(word))
        return is_calendar(rest) or is_no_product(rest, is_zero_or_one)
    is_flag = (is_zero_or_one or len(words) == 1) and any(map(_FLAG.fullmatch, words))
    marked = is_flag or any(map(_MEASURE.fullmatch, words[:1] + words[-1:]))
    return (
        marked or is_total(heading) or _is_whole_match(_CONTEXT, heading) or _is_whole_match(_PEOPLE, heading)
    )
