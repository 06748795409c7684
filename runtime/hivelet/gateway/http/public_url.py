"""Makes a request look as its caller sent it, so that every URL in the reply is one that the caller can use."""

import re
from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

_HOST = re.compile(r"(?:[\w.-]+|\[[0-9a-fA-F:.]+\])(?P<port>:[0-9]{1,5})?", re.ASCII)
_PREFIX = re.compile(r"(/[\w~-][\w.~-]*)+", re.ASCII)
_PORTS = {"http": "80", "https": "443"}


def forwarded(headers: Headers, scheme: str) -> tuple[str, str, str]:
    """Returns the scheme, host and path prefix that the outermost proxy reports. It ignores values that do not parse.

    Any caller can send these headers, just as it can send `Host`. They change only the URLs that the same caller gets
    back.
    """

    def first(name: str) -> str:
        return headers.get(name, "").partition(",")[0].strip()

    pairs = (each.strip().partition("=") for each in first("forwarded").split(";"))
    standard = {name.lower(): value.strip('"') for name, _, value in pairs}
    reported = (standard.get("proto") or first("x-forwarded-proto")).lower()
    scheme = reported if reported in _PORTS else scheme
    host = standard.get("host") or first("x-forwarded-host")
    if not _HOST.fullmatch(host):
        host = headers.get("host", "")
    found, port = _HOST.fullmatch(host), first("x-forwarded-port")
    # An ingress behind a load balancer reports its own port, 80 or 443, whichever the caller used.
    if found and not found["port"] and re.fullmatch("[0-9]{1,5}", port) and port not in _PORTS.values():
        host = f"{host}:{port}"
    prefix = first("x-forwarded-prefix").rstrip("/")
    return scheme, host, prefix if _PREFIX.fullmatch(prefix) else ""


@dataclass(frozen=True)
class PublicUrl:
    app: ASGIApp
    url: str = ""
    """The configured public URL. If it is set, the headers are ignored. The proxy must strip its path from requests."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            if self.url:
                parts = urlsplit(self.url)
                scheme, host, prefix = parts.scheme, parts.netloc, parts.path.rstrip("/")
            else:
                scheme, host, prefix = forwarded(Headers(scope=scope), scope["scheme"])
            headers = [each for each in scope["headers"] if each[0] != b"host"]
            scope.update(scheme=scheme, headers=[(b"host", host.encode("latin-1")), *headers])
            if prefix:
                scope.update(root_path=prefix, app_root_path=prefix, path=prefix + scope["path"])
        await self.app(scope, receive, send)
