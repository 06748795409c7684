"""Defines what reading a file yields."""

from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class Picture:
    """Holds an image in a format and a size that model providers take."""

    content: bytes = field(repr=False)
    media_type: str
    width: int
    height: int
    page: int | None = None


@dataclass(frozen=True)
class Page:
    """Holds the text of a PDF's page, of a slide or of a sheet, or else the whole text of a file."""

    text: str
    number: int | None = None
    sheet: str | None = None


@dataclass(frozen=True)
class ParsedDocument:
    """Holds the text and the pictures of one file."""

    kind: Literal["text", "html", "image", "pdf", "office"]
    pages: list[Page] = field(default_factory=list)
    """An image has no pages. A PDF has one for each of its own, even for those without text."""
    pictures: list[Picture] = field(default_factory=list)
    """The image itself, the scanned pages of a PDF, or the pictures of an Office file that has no text."""
    encoding: str | None = None
    """The encoding in which a text or HTML file was read."""
    notes: list[str] = field(default_factory=list)
    """Sentences about whatever the file has that is not in `pages` or `pictures`, and about any guess that was made."""

    @property
    def text(self) -> str:
        """The text of all pages, each under a heading such as `[Page 2]`. It is empty if no page has text."""
        if self.kind != "text" and not any(page.text for page in self.pages):
            return ""
        return "\n\n".join(self._heading(page) + page.text for page in self.pages)

    def _heading(self, page: Page) -> str:
        if page.sheet is not None:
            return f"[Sheet {page.sheet}]\n"
        return "" if page.number is None else f"[{'Page' if self.kind == 'pdf' else 'Slide'} {page.number}]\n"
