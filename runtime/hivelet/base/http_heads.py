"""Limits the size of an HTTP request's URL and headers. The server's fast parser would buffer any length."""

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from hivelet import limits


class BoundedHeads(HttpToolsProtocol):
    _unparsed = 0
    """The number of bytes received since the last complete head or piece of a body."""

    def data_received(self, data: bytes) -> None:
        self._unparsed += len(data)
        super().data_received(data)
        if self._unparsed > limits.HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response(f"A request's address and headers may have {limits.mib(limits.HEAD_BYTES)}.")

    def on_headers_complete(self) -> None:
        self._unparsed = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._unparsed = 0
        super().on_body(body)
