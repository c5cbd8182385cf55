"""Which web pages may use the server, and under which names it answers.

There is no login, and a browser sends requests to this machine for any site that its user opens. A site can
also point its own name at this machine (DNS rebinding), so an `Origin` that equals `Host` is not enough.

- `Origin` must be an allowed origin, or the server's own page at localhost, an IP address, a local network's
  name or any HTTPS address. Another port is another site, and `null` never passes.
- On loopback, `Host` must be localhost, an IP address, a container's host or an allowed origin's host.
- A request with no `Origin` that the browser marks as another site's passes only as a link to a page.
"""

import ipaddress
import re
from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocket

from fashionsim.core.errors import InputError
from fashionsim.server.schemas import ErrorCode

LINKABLE_PATHS = frozenset({"/", "/web", "/dashboard", "/docs", "/redoc"})
"""Other sites may link to these pages, which hold no data and change nothing."""

_DEFAULT_PORTS = {"http": 80, "https": 443}
_HOSTNAME = re.compile(r"[a-z0-9_.:-]+")
_THIS_MACHINE = re.compile(r"(.+\.)?localhost|host\.(docker|containers)\.internal")
# Public DNS has none of these, so only someone on the same network can rebind one.
_LOCAL_NETWORK = re.compile(r"[^.]+|.+\.(local|lan|internal|home\.arpa)")
_SPACES_PAGE = "https://huggingface.co"


class Origin(NamedTuple):
    scheme: str
    hostname: str
    port: int | None
    """The port, or None for the scheme's default."""

    def __str__(self) -> str:
        """Format the origin as a browser writes it."""
        host = f"[{self.hostname}]" if ":" in self.hostname else self.hostname
        return f"{self.scheme}://{host}" + ("" if self.port is None else f":{self.port}")


def parse_origin(url: str) -> Origin | None:
    """Return None for anything but a URL with a host, such as the `null` of a file or a sandboxed frame."""
    try:
        parts = urlsplit(url)
        hostname, port = (parts.hostname or "").encode("idna").decode(), parts.port
    except ValueError:
        return None
    if not parts.scheme or "@" in parts.netloc or not _HOSTNAME.fullmatch(hostname):
        return None
    return Origin(parts.scheme, hostname, None if port == _DEFAULT_PORTS.get(parts.scheme) else port)


def parse_allowed(urls: Sequence[str]) -> list[Origin]:
    allowed = []
    for url in urls:
        if (origin := parse_origin(url)) is None:
            raise InputError(
                f"--allow-origin needs a scheme and one host, such as https://shop.example, not {url!r}"
            )
        allowed.append(origin)
    return allowed


class OriginMiddleware:
    """Refuses other sites' requests and sockets before any route sees them, and forbids their frames."""

    def __init__(self, app: ASGIApp, allowed: Sequence[Origin]) -> None:
        self._app, self._allowed = app, allowed
        self._allowed_hostnames = {origin.hostname for origin in allowed}
        self._frame_policy = " ".join(["frame-ancestors 'self'", *map(str, allowed)])

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        headers, loopback = Headers(scope=scope), _is_bound_to_loopback(scope)
        if cause := (loopback and self._host_error(headers)) or self._origin_error(scope, headers):
            response = JSONResponse({"detail": cause, "code": ErrorCode.VALIDATION_ERROR}, 403)
            if scope["type"] == "websocket":
                return await WebSocket(scope, receive, send).send_denial_response(response)
            return await response(scope, receive, send)
        policy = self._frame_policy if loopback else f"{self._frame_policy} {_SPACES_PAGE}"

        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                header = b"content-security-policy", policy.encode()
                message["headers"] = [*message.get("headers", ()), header]
            await send(message)

        await self._app(scope, receive, send_with_policy if scope["type"] == "http" else send)

    def _host_error(self, headers: Headers) -> str | None:
        """Say why the `Host` is refused, if it is.

        After DNS rebinding, a page's GET has no `Origin`, so only its `Host` identifies it.
        """
        if (host := headers.get("host")) is None:  # Every browser sends one.
            return None
        target = parse_origin(f"http://{host}")
        if target and (_cannot_be_rebound(target.hostname) or target.hostname in self._allowed_hostnames):
            return None
        return (
            f"this server does not answer to the name {host[:200]!r}: "
            "use localhost, or give the server that address as --allow-origin"
        )

    def _origin_error(self, scope: Scope, headers: Headers) -> str | None:
        if (sent := headers.get("origin")) is not None:
            origin = parse_origin(sent)
            if origin and (origin in self._allowed or _is_own_page(origin, headers)):
                return None
            return f"pages at {sent[:200]!r} may not use this server, unless it has that --allow-origin"
        # Images, scripts, frames and links send no Origin, but the browser says where they came from.
        if headers.get("sec-fetch-site") not in ("cross-site", "same-site"):
            return None
        path = scope["path"].removeprefix(scope.get("root_path", "")) or "/"
        if headers.get("sec-fetch-mode") == "navigate" and path in LINKABLE_PATHS:
            return None
        return "another site may not load this address: to see it, paste it into the address bar"


def _is_own_page(origin: Origin, headers: Headers) -> bool:
    # A proxy may rewrite Host, and then only Sec-Fetch-Site tells.
    same_origin = headers.get("sec-fetch-site") == "same-origin" or origin == parse_origin(
        f"{origin.scheme}://{headers.get('host', '')}"
    )
    # A rebound name fails over HTTPS, for want of a certificate.
    return same_origin and (
        origin.scheme == "https"
        or _cannot_be_rebound(origin.hostname)
        or bool(_LOCAL_NETWORK.fullmatch(origin.hostname))
    )


def _cannot_be_rebound(hostname: str) -> bool:
    return bool(_THIS_MACHINE.fullmatch(hostname)) or _ip_address(hostname) is not None


def _is_bound_to_loopback(scope: Scope) -> bool:
    """ASGI tells only where a connection arrived, and a proxy may reach a public server over loopback."""
    if scope["app"].state.bound_address in ("0.0.0.0", "::"):
        return False
    address = _ip_address(scope["server"][0]) if scope.get("server") else None
    return address is not None and address.is_loopback


def _ip_address(text: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(text.removeprefix("::ffff:"))
    except ValueError:
        return None
