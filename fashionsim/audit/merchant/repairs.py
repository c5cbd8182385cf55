"""The repairs that have one right answer.

New text uses only the product's own words, and a repair of markup changes nothing that a shopper sees.
"""

import re
from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode

from fashionsim.audit.merchant.rules import (
    COPY_MARK,
    are_gtins,
    codes_in,
    has_wrong_check_digit,
    name_of_variant,
    with_zeros,
)
from fashionsim.audit.records import Product, Slot, Store
from fashionsim.audit.rules import MAX_ALT_TEXT, MAX_SEO_TITLE, MIN_DESCRIPTION, Finding
from fashionsim.audit.text import clip_words, read_description

SNIPPET_CHARS = 160
"""About what a search result shows."""

_MAX_TAGS = 20_000
"""Parsing takes quadratic time if tags are nested deeply, so a longer description is left alone."""

_FLAGS = re.IGNORECASE | re.DOTALL
# As in `text`, each pattern consumes what it scans, so that unclosed markup cannot make a search quadratic.
_MS_WORD_COMMENT = re.compile(r"<!--\[(?:if|endif)\b.*?(?:-->|\Z)", _FLAGS)
_META = re.compile(r"<meta\b[^<>]*>", _FLAGS)
_EMPTY_SHEET = re.compile(r"<style\b[^<>]*>\s*(?:<!--\s*-->\s*)?</style\s*>", _FLAGS)
_FONT = re.compile(r"</?font\s*>", _FLAGS)
_MS_WORD_TAG = re.compile(r"</?o:p\s*>", _FLAGS)
_TAG = re.compile(r"<[a-z][^<>]*>", _FLAGS)
_EDITOR_ATTRIBUTE = re.compile(r"""\s(?:data-)?mce-[a-z-]+=(?:"[^"]*"|'[^']*'|[^\s>]*)""", _FLAGS)
_STYLE_ATTRIBUTE = re.compile(r"""\sstyle=(["'])(.*?)\1""", _FLAGS)
_MS_WORD_STYLE = re.compile(r"(?<![\w-])mso-[a-z-]+:(?:&#?\w+;|[^;])*;?\s*", _FLAGS)

_DECLARATION = re.compile(r"""(?:"[^"]*"?|'[^']*'?|\([^)]*\)?|/\*.*?(?:\*/|\Z)|\\.|[^;])+""", _FLAGS)
_INERT_META = (
    'meta[charset], meta[http-equiv="content-type" i], meta[name="generator" i], meta[name="progid" i],'
    ' meta[name="originator" i]'
)
_MAYBE_HIDDEN = (
    "script, style, template, noscript, iframe, object, video, audio, title, xml, select, textarea, dialog,"
    ' del, s, strike, [hidden], [class*="hid" i], [class*="sr-only"], [class*="d-none"]'
)
_PALE = (
    r"(?:white|transparent|#?(?:[ef]{3}|(?:[ef][0-9a-f]){3})\b|rgba?\((?:\s*2[2-5]\d\b[ ,]*){3}"
    r"|rgba\([^()]*,\s*0\s*\))"
)
_HIDING = re.compile(
    r"display\s*:\s*none|visibility\s*:\s*(?:hidden|collapse)|position\s*:\s*(?:absolute|fixed)"
    r"|text-indent\s*:\s*-\d{3}|(?<![\w-])(?:opacity|font-size|(?:max-)?(?:height|width))\s*:\s*0(?!\.?\d*[1-9])"
    rf"|font-size\s*:\s*[12]p[xt]|(?<![\w-])color\s*:\s*{_PALE}",
    _FLAGS,
)
_MARKUP_AS_TEXT = re.compile(r"</?[a-z][^<>]*>|&[a-z]+;", _FLAGS)
_SENTENCE_END = re.compile(r"[.!?](?=\s)|[。！？]")  # noqa: RUF001

_ALWAYS_REPAIRED = ("markup_debris", "compare_at_not_above_price", "bad_barcode")
_TEXT_COLUMNS = {
    "missing_seo_title": "SEO Title",
    "missing_seo_description": "SEO Description",
    "missing_alt_text": "Image Alt Text",
}


def without_debris(markup: str) -> str:
    """Remove the markup that a browser ignores.

    Escaped tags, fonts, style sheets and scripts all stay. Regular expressions make the edits, so that the
    rest stays as it was typed, and an HTML parser checks each of them.
    """
    if markup.count("<") > _MAX_TAGS:
        return markup
    page = _parsed(markup)
    if page.css("script") or not all(map(_is_empty_sheet, page.css("style"))):
        return markup  # Either could select by any tag or attribute.
    normalized = _normalized(page)
    for pattern in (_MS_WORD_COMMENT, _META, _EMPTY_SHEET, _FONT, _MS_WORD_TAG, _TAG):
        edited = pattern.sub(_tidy_tag if pattern is _TAG else "", markup)
        if edited != markup and _normalized(_parsed(edited)) == normalized:
            markup = edited
    return markup


def _parsed(markup: str) -> LexborHTMLParser:
    """Parse markup as part of a page, with text after it that an unclosed tag would restyle."""
    return LexborHTMLParser(f"<!doctype html><body><div>{markup}</div>\u200b")


def _is_empty_sheet(sheet: LexborNode) -> bool:
    return not sheet.text().replace("<!--", "").replace("-->", "").strip()


def _normalized(page: LexborHTMLParser) -> str | None:
    """Normalize a page by dropping what a browser ignores. Two pages with equal results look the same."""
    comments = [node for node in page.root.traverse() if node.is_comment_node] if page.root else []
    for node in (*comments, *page.css(_INERT_META), *filter(_is_empty_sheet, page.css("style"))):
        node.decompose(recursive=False)
    for node in page.css("*"):
        for name, value in node.attributes.items():
            if name.startswith(("mce-", "data-mce-")):
                del node.attrs[name]
            elif name == "style":
                del node.attrs[name]
                declarations = map(str.strip, _DECLARATION.findall(value or ""))
                if kept := [each for each in declarations if each and not each.lower().startswith("mso-")]:
                    node.attrs[name] = ";".join(kept)
        if node.tag in ("font", "o:p") and not node.attributes:
            node.unwrap(delete_empty=True)
    return page.html


def _tidy_tag(found: re.Match[str]) -> str:
    def style(attribute: re.Match[str]) -> str:
        rest = _MS_WORD_STYLE.sub("", attribute[2])
        if rest == attribute[2]:
            return attribute[0]
        return f" style={attribute[1]}{rest.strip()}{attribute[1]}" if rest.strip() else ""

    return _STYLE_ATTRIBUTE.sub(style, _EDITOR_ATTRIBUTE.sub("", found[0]))


def _certainly_visible_text(markup: str) -> str:
    """Return the text without any that may be hidden or struck out, or "" if a style sheet may hide some."""
    if markup.count("<") > _MAX_TAGS:
        return ""
    page = _parsed(markup)
    if any(_HIDING.search(sheet.text()) for sheet in page.css("style")):
        return ""
    styled = [
        node
        for node in page.css("[style], font[color]")
        if _HIDING.search(f"{node.attributes.get('style')};color:{node.attributes.get('color')}")
    ]
    for node in (*page.css(_MAYBE_HIDDEN), *styled):
        node.decompose(recursive=False)
    return " ".join(page.text(separator=" ").replace("\u200b", "").split())


def without_copy_mark(title: str) -> str:
    while (plain := COPY_MARK.sub("", title).strip()) != title and plain:
        title = plain
    return title


def seo_title(title: str) -> str:
    return clip_words(title, MAX_SEO_TITLE)


def alt_text(title: str) -> str:
    return clip_words(title, MAX_ALT_TEXT)


def seo_description(description: str) -> str:
    """Return the description's opening sentences, or "" if it has no text or its text reads as markup."""
    text = re.sub(r" (?=[.,!?;:](?: |$))", "", _certainly_visible_text(description))  # Where a tag closed.
    if _MARKUP_AS_TEXT.search(text):
        return ""
    if len(text) <= SNIPPET_CHARS:
        return text
    ends = [found.end() for found in _SENTENCE_END.finditer(text, 0, SNIPPET_CHARS + 1)]
    if ends and ends[-1] > SNIPPET_CHARS / 2:
        return text[: ends[-1]]
    return f"{clip_words(text, SNIPPET_CHARS - 1).rstrip(',;:')}…"


class Repair(NamedTuple):
    rule: str
    product: Product
    variant: str
    row: int
    column: str
    before: str
    after: str


def offer(rules: Container[str]) -> str:
    """Say what `--fix` may do for an export that has issues of these rules, or return "" if nothing."""
    offers = {
        "--fix OUT.csv writes the sure repairs as a file to import.": (*_ALWAYS_REPAIRED, *_TEXT_COLUMNS),
        "With --write-text it fills in blank alt text and SEO fields.": _TEXT_COLUMNS,
    }
    return " ".join(sentence for sentence, own in offers.items() if any(rule in rules for rule in own))


def repairs(
    store: Store, findings: Sequence[Finding], faulty: set[Slot], write_text: bool
) -> Iterator[Repair]:
    """Yield a repair for each finding that has one.

    `faulty` has every slot with an issue, even ignored ones.
    """
    gtins = are_gtins(each.barcode for product in store.products.values() for each in product.variants)
    for rule, slot, value, _ in findings:
        product = store.products[slot.record]
        if rule == "markup_debris":
            length, debris = read_description(clean := without_debris(product.description))
            if length >= MIN_DESCRIPTION and not debris:
                yield Repair(rule, product, "", product.row, "Body (HTML)", product.description, clean)
        elif rule in ("compare_at_not_above_price", "bad_barcode"):
            variant = next(each for each in product.variants if each.id == slot.part)
            where = rule, product, name_of_variant(variant), variant.row
            if rule == "bad_barcode":
                if gtins and not any(map(has_wrong_check_digit, codes_in(variant.barcode))):
                    yield Repair(*where, "Variant Barcode", str(value), with_zeros(variant.barcode))
            # Beside a wrong price, the compare-at price may be the right one of the two.
            elif slot._replace(field="price") not in faulty:
                yield Repair(*where, "Variant Compare At Price", f"{value:.2f}", "")
        elif write_text and rule in _TEXT_COLUMNS and not COPY_MARK.search(product.title):
            row, which, text = _generated_text(rule, product, slot.part)
            if text:
                yield Repair(rule, product, which, row, _TEXT_COLUMNS[rule], "", text)


def _generated_text(rule: str, product: Product, part: str) -> tuple[int, str, str]:
    if rule == "missing_seo_title":
        return product.row, "", seo_title(product.title)
    if rule == "missing_seo_description":
        return product.row, "", seo_description(product.description)
    at, image = next(each for each in enumerate(product.images, 1) if each[1].id == part)
    return image.row, f"image {at}", alt_text(product.title)
