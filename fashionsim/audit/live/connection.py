"""GraphQL requests to one shop: credentials, throttling and retries.

A throttled request waits for the budget to grow back, a failed read is retried, and an expired token is
renewed from the client credentials. No error message repeats a credential.
"""

import ipaddress
import os
import re
import time
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

import requests
from requests.adapters import HTTPAdapter
from urllib3 import Retry

from fashionsim import __version__
from fashionsim.core.errors import InputError

_SHOP = re.compile(r"[a-z0-9][a-z0-9-]*\.myshopify\.com")
_SECRET = re.compile(r"[!-~]*")
_SECRETS = ("SHOPIFY_ACCESS_TOKEN", "SHOPIFY_CLIENT_ID", "SHOPIFY_CLIENT_SECRET")

API_VERSION = "2026-10"
RETRIES, PAUSE = 5, 1.0
"""The number of retries after a failure, and the first pause between them in seconds, which then doubles."""

Json = dict[str, Any]

_TIMEOUT = (10, 60)
_MAX_ATTEMPTS, _LONGEST_WAIT = 40, 30.0
_MAX_MESSAGE_CHARS = 400
_GRANT_ADVICE = (
    "Check both values, that the app is installed on the shop, and that the app and the shop belong to the"
    " same organisation in Shopify's Dev Dashboard"
)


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
            if not _is_header_safe(value)
        ]
        if problems:
            raise InputError(*problems)
        return cls(origin_of(url), token, client_id, secret)


def _is_header_safe(text: object) -> bool:
    """Whether the text can go in a header. The HTTP client would quote one that cannot in its error."""
    return isinstance(text, str) and bool(_SECRET.fullmatch(text))


def origin_of(url: str) -> str:
    """Accept only a `myshopify.com` or loopback address, so that no typo sends the token to a stranger."""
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


class ShopError(InputError):
    """The run cannot go on."""


class Refused(ShopError):
    """The shop refused the request, and nothing changed."""

    def __init__(self, message: str, code: str = "") -> None:
        super().__init__(message)
        self.code = code


class OutcomeUnknown(ShopError):
    """No clear reply came, so a mutation may or may not have been made."""


class TooCostly(ShopError):
    """The query is over Shopify's cost limit."""

    def __init__(self, message: str, share: float) -> None:
        super().__init__(message)
        self.share = share
        """The fraction of the query's cost that would have been allowed."""


class Connection:
    """An HTTP connection to one shop's Admin GraphQL API."""

    def __init__(self, credentials: Credentials, writable: bool = False) -> None:
        """Without `writable`, every mutation is refused before it is sent."""
        self._credentials, self._writable, self._token = credentials, writable, credentials.token
        self._secrets = {credentials.token, credentials.client_secret} - {""}
        retry = Retry(
            RETRIES,
            redirect=False,
            allowed_methods=None,
            backoff_factor=PAUSE,
            raise_on_status=False,
            respect_retry_after_header=False,  # Shopify writes it as 2.0, which urllib3 refuses
        )
        self._reads = self._session(retry.new(status_forcelist=(429, *range(500, 600))))
        # A mutation is sent again only where it cannot have been carried out.
        self._writes = self._session(retry.new(read=0, other=0, status_forcelist=(429,)))

    def query(self, operation: str, **variables: object) -> Json:
        return self._run(self._reads, operation, variables)

    def mutate(self, operation: str, **variables: object) -> None:
        """Send a mutation. Raises `Refused` with the shop's own message, or `OutcomeUnknown`."""
        if not self._writable:
            raise RuntimeError("this connection only reads")
        [payload] = self._run(self._writes, operation, variables).values()
        if not payload:
            raise OutcomeUnknown("the shop's reply to an edit was empty")
        if errors := payload["userErrors"]:
            raise Refused(self._error_message(errors), errors[0].get("code") or "")

    def _session(self, retry: Retry) -> requests.Session:
        session, origin = requests.Session(), self._credentials.origin
        session.mount(origin, HTTPAdapter(max_retries=retry))
        session.headers["User-Agent"] = f"fashionsim/{__version__}"
        session.trust_env = origin.startswith("https:")  # A proxy could read plain HTTP.
        return session

    def _run(self, session: requests.Session, operation: str, variables: Json) -> Json:
        failures = 0
        for _ in range(_MAX_ATTEMPTS):
            reply = self._post_with_token(session, {"query": operation, "variables": variables})
            if not (errors := reply.get("errors")):
                if not isinstance(data := reply.get("data"), dict):
                    raise OutcomeUnknown("the shop's reply has no data: check SHOPIFY_STORE_URL")
                return data
            details = (errors[0].get("extensions") or {}) if isinstance(errors[0], dict) else {}
            code, message = details.get("code", ""), self._error_message(errors)
            if code == "THROTTLED":
                time.sleep(_wait_for_budget(reply))
            elif code == "MAX_COST_EXCEEDED":
                raise TooCostly(message, details.get("maxCost", 1) / details.get("cost", 2))
            elif code == "ACCESS_DENIED" or (code != "INTERNAL_SERVER_ERROR" and "data" not in reply):
                raise Refused(message, code)
            elif session is self._writes or failures == RETRIES:
                raise OutcomeUnknown(message)
            else:
                time.sleep(PAUSE * 2**failures)
                failures += 1
        raise ShopError("the shop keeps throttling this app: try again when its other work is done")

    def _post_with_token(self, session: requests.Session, body: Json) -> Json:
        renewable = self._credentials.client_id and self._credentials.client_secret
        path = f"api/{API_VERSION}/graphql.json"
        self._token = self._token or self._request_token()
        response = self._post(session, path, json=body, headers={"X-Shopify-Access-Token": self._token})
        if response.status_code == 401 and renewable:
            self._token = self._request_token()
            response = self._post(session, path, json=body, headers={"X-Shopify-Access-Token": self._token})
        if response.status_code == 401:
            raise ShopError(
                "the shop refused the access token, which is wrong or has expired: set SHOPIFY_CLIENT_ID and"
                " SHOPIFY_CLIENT_SECRET, which renew it, or a new SHOPIFY_ACCESS_TOKEN"
            )
        return self._content(response)

    def _request_token(self) -> str:
        """Request a token by the client credentials grant."""
        form = {
            "grant_type": "client_credentials",
            "client_id": self._credentials.client_id,
            "client_secret": self._credentials.client_secret,
        }
        try:
            token = self._content(self._post(self._reads, "oauth/access_token", data=form)).get(
                "access_token"
            )
        except ShopError as error:
            # Shopify may give its reason only as a web page, so the usual causes are named here.
            advice = "" if isinstance(error, OutcomeUnknown) else f". {_GRANT_ADVICE}"
            raise ShopError(
                f"SHOPIFY_CLIENT_ID and SHOPIFY_CLIENT_SECRET brought no token: {error}{advice}"
            ) from None
        if not token or not _is_header_safe(token):
            raise ShopError("SHOPIFY_CLIENT_ID and SHOPIFY_CLIENT_SECRET brought no token")
        self._secrets.add(token)
        return str(token)

    def _post(self, session: requests.Session, path: str, **content: Any) -> requests.Response:
        origin = self._credentials.origin
        try:
            return session.post(f"{origin}/admin/{path}", allow_redirects=False, timeout=_TIMEOUT, **content)
        except requests.RequestException as error:
            # Only the error's type is shown, since it holds the request, and with it the token.
            raise OutcomeUnknown(f"{origin} did not answer ({type(error).__name__})") from None

    def _content(self, response: requests.Response) -> Json:
        origin, status = self._credentials.origin, response.status_code
        if 300 <= status < 400:
            raise ShopError(f"{origin} redirects, and the token is not sent on: check SHOPIFY_STORE_URL")
        try:
            content = response.json()
        except ValueError:
            content = None
        if status == 200 and isinstance(content, dict):
            return content
        errors = (
            content.get("errors") or content.get("error_description") if isinstance(content, dict) else None
        )
        message = f"{origin} answered HTTP {status}" + (f": {self._error_message(errors)}" if errors else "")
        if status == 200:
            raise OutcomeUnknown(f"{message}, but not in JSON")
        raise OutcomeUnknown(message) if status >= 500 else ShopError(message)

    def _error_message(self, errors: object) -> str:
        """Join the shop's error messages into one line, with any secret hidden."""
        listed = errors if isinstance(errors, list) else [errors]
        message = "; ".join(
            dict.fromkeys(str(e.get("message", e) if isinstance(e, dict) else e) for e in listed)
        )
        for secret in self._secrets:
            message = message.replace(secret, "(hidden)")
        return " ".join(message.split())[:_MAX_MESSAGE_CHARS].rstrip(".")


def _wait_for_budget(reply: Json) -> float:
    cost = (reply.get("extensions") or {}).get("cost") or {}
    if not (budget := cost.get("throttleStatus")):
        return PAUSE
    short = cost["requestedQueryCost"] - budget["currentlyAvailable"]
    return float(min(max(short, 1) / max(budget["restoreRate"], 1), _LONGEST_WAIT))
