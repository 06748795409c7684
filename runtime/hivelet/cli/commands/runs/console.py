"""Implements `hivelet console`.

A cluster's console is relayed through the API server, so it needs no port-forward and no pasted token.
"""

import hmac
import json
import re
import secrets
import threading
import webbrowser
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlencode

from hivelet import limits
from hivelet.cli.output.text import note, print_result
from hivelet.client.remote import Remote
from hivelet.errors import HiveletError, cannot_listen
from hivelet.protocol.api import CONSOLE_HEADERS, SESSION_HEADER, TOKEN_HEADER

_PAGE = re.compile(r"/console/(\w+\.\w+)?")
_DATA = re.compile(r"/(api|files|models|sessions)/")


def _relay(remote: Remote, secret: str) -> type[BaseHTTPRequestHandler]:
    class Relay(BaseHTTPRequestHandler):
        def _refuse(self, status: int, message: str) -> None:
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps({"message": message}).encode())

        def _forward(self) -> None:
            # Any program or web page on this machine can reach the port, and a relayed request has the user's own
            # rights.
            known = hmac.compare_digest(self.headers.get(TOKEN_HEADER, "").encode(), secret.encode())
            if not (self.command == "GET" and _PAGE.fullmatch(self.path)):
                if not known:
                    return self._refuse(401, "Use the address that `hivelet console` printed.")
                if not _DATA.match(self.path) or ".." in unquote(self.path.partition("?")[0]).split("/"):
                    return self._refuse(404, "There is no such page.")
            if (size := int(self.headers.get("Content-Length", 0)) if known else 0) > limits.REQUEST_BYTES:
                return self._refuse(413, f"A request may have {limits.mib(limits.REQUEST_BYTES)}.")
            session = {name: value for name in [SESSION_HEADER] if (value := self.headers.get(name))}
            try:
                reply = remote.call(self.command, self.path, self.rfile.read(size) or None, stream=True, **session)
            except HiveletError as error:
                return self._refuse(503, error.message)
            self.send_response(reply.status)
            for name, value in {"Content-Type": reply.headers.get("Content-Type", ""), **CONSOLE_HEADERS}.items():
                self.send_header(name, value)
            if length := reply.headers.get("Content-Length"):
                self.send_header("Content-Length", length)
            with suppress(ConnectionError):
                self.end_headers()
                self.wfile.writelines(reply.stream())
            return None

        do_GET = do_POST = do_DELETE = _forward

        def log_message(self, format: str, *args: object) -> None:
            """Logs nothing."""

    return Relay


def _announce(base: str, token: str, remote: Remote, open: bool, as_json: bool) -> None:
    url = f"{base}/console/#{urlencode({'token': token, 'namespace': remote.namespace})}"
    print_result(as_json, {"url": url}, url)
    if open:
        webbrowser.open(url)


def browse(remote: Remote, port: int, open: bool, as_json: bool) -> None:
    if dev := remote.dev:
        return _announce(dev.url, dev.token, remote, open, as_json)
    try:
        server = ThreadingHTTPServer(("127.0.0.1", port), _relay(remote, secret := secrets.token_urlsafe(24)))
    except OSError as error:
        raise cannot_listen(port, error) from None
    with server, suppress(KeyboardInterrupt):
        threading.Thread(
            target=_announce,
            args=(f"http://127.0.0.1:{server.server_port}", secret, remote, open, as_json),
            daemon=True,
        ).start()
        note("Ctrl-C stops it.")
        server.serve_forever()
    return None
