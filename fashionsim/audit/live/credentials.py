"""Which shop, and the secrets that open it. No message here repeats a value, which could be a secret."""

import ipaddress
import os
import re
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from fashionsim.errors import InputError

_SHOP = re.compile(r"[a-z0-9][a-z0-9-]*\.myshopify\.com")
_SECRET = re.compile(r"[!-~]*")
_SECRETS = ("SHOPIFY_ACCESS_TOKEN", "SHOPIFY_CLIENT_ID", "SHOPIFY_CLIENT_SECRET")


@dataclass(frozen=True)
class Credentials:
    origin: str
    token: str = field(repr=False)
    client_id: str = field(repr=False)
    client_secret: str = field(repr=False)

    @classmethod
    def from_variables(cls) -> "Credentials":
        url = os.environ.get("SHOPIFY_STORE_URL", "").strip()
        token, client_id, secret = values = [os.environ.get(name, "").strip() for name in _SECRETS]
        problems = (
            [] if url else ["set SHOPIFY_STORE_URL to the shop's address, such as my-shop.myshopify.com"]
        )
        if not token and not (client_id and secret):
            problems.append(
                "set SHOPIFY_CLIENT_ID and SHOPIFY_CLIENT_SECRET, from your app's settings in Shopify's Dev"
                " Dashboard, or set SHOPIFY_ACCESS_TOKEN if you already have a token"
            )
        problems += [
            f"{name} has a space or another character that cannot be in it"
            for name, value in zip(_SECRETS, values, strict=True)
            if not is_secret(value)
        ]
        if problems:
            raise InputError(*problems)
        return cls(origin_of(url), token, client_id, secret)


def is_secret(text: object) -> bool:
    """Whether it can go in a header. The HTTP client would quote one that cannot."""
    return isinstance(text, str) and bool(_SECRET.fullmatch(text))


def origin_of(url: str) -> str:
    """Only Shopify has `myshopify.com`, so no slip of the hand can send the token to a stranger."""
    try:
        parts = urlsplit(url if "://" in url else f"https://{url}")
        host, port = parts.hostname or "", parts.port
        if "@" not in parts.netloc:
            if parts.scheme == "https" and _SHOP.fullmatch(host) and port in (None, 443):
                return f"https://{host}"
            if parts.scheme in ("http", "https") and (
                host == "localhost" or ipaddress.ip_address(host).is_loopback
            ):
                return f"{parts.scheme}://{parts.netloc}"
    except ValueError:
        pass
    raise InputError(
        "SHOPIFY_STORE_URL must be the shop's myshopify.com address, such as my-shop.myshopify.com, over"
        " HTTPS: Shopify's admin shows it under Settings, Domains"
    )
