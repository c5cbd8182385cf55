"""The columns of a Shopify product export, under their old and new names."""

from fashionsim.tables import Column, fold

OPTION_NAMES = ("Option1 Name", "Option2 Name", "Option3 Name")
OPTION_VALUES = ("Option1 Value", "Option2 Value", "Option3 Value")
OPTION_LINKS = ("Option1 Linked To", "Option2 Linked To", "Option3 Linked To")
CATEGORY = "Product Category"

_REQUIRED = {"Handle": ("URL handle",), "Title": ("Product title",), "Variant Price": ("Price",)}
_OPTIONAL = {
    "Body (HTML)": ("Description",),
    "Vendor": (),
    CATEGORY: ("Product category",),
    "Type": ("Product type",),
    "Tags": (),
    "Published": ("Published on online store",),
    "Status": (),
    **{name: (name.capitalize(),) for name in (*OPTION_NAMES, *OPTION_VALUES)},
    **dict.fromkeys(OPTION_LINKS, ()),
    "Variant SKU": ("SKU",),
    "Variant Grams": ("Weight value (grams)",),
    "Variant Inventory Tracker": ("Inventory tracker",),
    "Variant Inventory Qty": ("Inventory quantity",),
    "Variant Inventory Policy": ("Continue selling when out of stock",),
    "Variant Compare At Price": ("Compare-at price",),
    "Variant Barcode": ("Barcode", "Variant Barcodes", "Barcodes"),
    "Cost per item": (),
    "Image Src": ("Product image URL",),
    "Image Position": ("Image position",),
    "Image Alt Text": ("Image alt text",),
    "Gift Card": (),
    "SEO Title": ("SEO title",),
    "SEO Description": ("SEO description",),
}
COLUMNS = [Column(old, new, required=old in _REQUIRED) for old, new in (_REQUIRED | _OPTIONAL).items()]

NEEDED = {
    "price_below_cost": "Cost per item",
    "missing_option": "Option1 Name",
    "no_image": "Image Src",
    "missing_description": "Body (HTML)",
    "negative_stock": "Variant Inventory Qty",
    "compare_at_not_above_price": "Variant Compare At Price",
    "missing_sku": "Variant SKU",
    "barcode_exponent": "Variant Barcode",
    "no_tags": "Tags",
    "missing_seo_title": "SEO Title",
    "missing_seo_description": "SEO Description",
    "missing_alt_text": "Image Alt Text",
}
"""The rules that have nothing to go on without a column."""


def official_heading(column: str, headings: dict[str, str]) -> str:
    """As Shopify spells the file's heading. Its import minds the case, which a spreadsheet may have lost."""
    if column == "Title":
        return column
    names = [column, *(_REQUIRED | _OPTIONAL)[column]]
    if fold(headings["Handle"]) != fold("Handle"):
        names.reverse()
    return next((name for name in names if fold(name) == fold(headings.get(column, ""))), names[0])
