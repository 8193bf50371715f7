"""Who may ask. These checks come before any of a request's body is read."""

import re
from secrets import compare_digest

from starlette.datastructures import Headers
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from yolokit.core.errors import require
from yolokit.web.settings import TOKEN_VARIABLE, ServeOptions, is_loopback

_HOST = re.compile(r"(?:\[(?P<ipv6>[^\]]+)\]|(?P<name>[^:]+))(?::\d+)?")
# These are the same on every server, and a browser must load them before it can send a token.
_PUBLIC_PATHS = ("/", "/health", "/docs", "/openapi.json")
_PUBLIC_FOLDERS = ("/static/", "/static-docs/")


def require_token_off_loopback(options: ServeOptions) -> None:
    """Refuse to offer a model to the network with nothing to keep strangers out."""
    require(
        options.token or is_loopback(options.host),
        f"other machines can reach {options.host or 'every address'}, so it needs a token",
        f"Set {TOKEN_VARIABLE} or --token to a long random text",
    )


class Guard:
    """ASGI middleware that turns away other sites' pages, and clients without the token."""

    def __init__(self, app: ASGIApp, options: ServeOptions) -> None:
        self._app = app
        self._on_loopback = is_loopback(options.host)
        self._token = options.token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(scope) if scope["type"] == "http" else None
        await (refusal or self._app)(scope, receive, send)

    def _refusal(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        if self._on_loopback and (cause := _foreign_header(headers)):
            return JSONResponse({"detail": cause}, 403)
        if self._token and not (_is_public(scope["path"]) or _bears(headers, self._token)):
            cause = "the token is missing or wrong. Send the header Authorization: Bearer TOKEN."
            return JSONResponse({"detail": cause}, 401, {"WWW-Authenticate": "Bearer"})
        return None


def _foreign_header(headers: Headers) -> str | None:
    """Any site can make a browser post to loopback, or point its own name there and read too."""
    host = headers.get("host", "")
    parts = _HOST.fullmatch(host)
    if not (parts and is_loopback(parts["ipv6"] or parts["name"])):
        return "the Host header does not name this machine. Use localhost or 127.0.0.1."
    if headers.get("origin") not in (None, f"http://{host}"):
        return "the Origin header names another site. Only this server's own page may call it."
    return None


def _is_public(path: str) -> bool:
    return path in _PUBLIC_PATHS or path.startswith(_PUBLIC_FOLDERS)


def _bears(headers: Headers, token: str) -> bool:
    scheme, _, sent = headers.get("authorization", "").partition(" ")
    return scheme.lower() == "bearer" and compare_digest(sent.strip().encode(), token.encode())
