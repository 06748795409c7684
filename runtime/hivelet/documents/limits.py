"""Defines the limits on reading a document. docs/reference/limits.md lists them for users."""

from hivelet.limits import MIB

DOCUMENT_BYTES = 256 * MIB
TEXT_BYTES = 32 * MIB
"""The size of a text or HTML file, and of the text that any other file may yield."""
UNPACKED_BYTES = 512 * MIB
"""The size of all that an Office file holds, which is a zip archive."""
PAGES = 10_000
"""The number of pages, slides or sheets."""
PIXELS = 250_000_000
"""The pixels that an image may have. One that must be converted also has to fit into `READER_BYTES`."""

PICTURES = 20
PICTURE_BYTES = 3_750_000
"""The size of a picture. In base64 it is 5 MB, which is the most that all providers take."""
PICTURE_SIDE = 8_000
SHRUNK_SIDE = 3_200
"""The long side, in pixels, of a picture that has to be converted."""
RENDERED_SIDE = 1_600
"""The long side, in pixels, of the rendering of a PDF's page."""

READERS = 2
READER_BYTES = 200 * MIB
"""The memory of one child process. `READERS` of them fit beside a worker into a pod's default limit of 512 MiB."""
READER_CPU_SECONDS = 90
READER_SECONDS = 300
