"""Splits a request that is longer than `SMALL_BYTES` into binary frames for the link.

The first frame holds only the request's length and its first bytes, so that the gateway can refuse it without reading
the rest. Heartbeats may be sent between the frames.
"""

import re
from collections.abc import Iterator

from hivelet import limits

SMALL_BYTES = 16 * 1024
_START_BYTES = 64
FIRST_FRAME = re.compile(
    rb'(?P<length>[0-9]{1,12}) (?P<start>\{"op":\s?"request",\s?"id":\s?(?P<id>-?[0-9]{1,18}),.*)', re.DOTALL
)


def large_request_frames(request: bytes) -> Iterator[bytes]:
    yield b"%d %b" % (len(request), request[:_START_BYTES])
    for start in range(_START_BYTES, len(request), limits.LINK_FRAME_BYTES):
        yield request[start : start + limits.LINK_FRAME_BYTES]
