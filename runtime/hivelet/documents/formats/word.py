"""Reads a Word file.

python-docx opens the package. Its own view of the text skips text boxes, content controls, tracked insertions and
footnotes, so this module walks the XML.
"""

from collections import Counter
from collections.abc import Iterator
from typing import IO, Any

from docx.opc.part import Part, XmlPart
from docx.oxml.parser import parse_xml
from docx.package import Package

from hivelet.documents import refusals
from hivelet.documents.formats.image import embedded
from hivelet.documents.formats.tables import table_row
from hivelet.documents.types import Page, ParsedDocument

_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
# These hold formatting, deleted text, or a second copy of a text box for old programs.
_SKIPPED = {"pPr", "rPr", "sdtPr", "del", "moveFrom", "Fallback"}
_NOTES = {"footnotes": "Footnote", "endnotes": "Endnote", "comments": "Comment"}
_REFERENCES = {"footnoteReference": "Footnote", "endnoteReference": "Endnote", "commentReference": "Comment"}
_OBJECTS = {"chart": "chart", "relIds": "diagram", "OLEObject": "embedded object", "altChunk": "embedded document"}


def _name(element: Any) -> str:
    """Returns an element's name without its namespace, which differs between the variants of the format."""
    return str(element.tag).rpartition("}")[2]


def _attribute(element: Any, name: str) -> str:
    return next((str(value) for key, value in element.items() if key.rpartition("}")[2] == name), "")


def _setting(element: Any, path: str) -> str:
    found = element.find("/".join(f"{{*}}{step}" for step in path.split("/")))
    return "" if found is None else _attribute(found, "val")


def _is_on(run: Any, format: str) -> bool:
    found = run.find(f"{{*}}rPr/{{*}}{format}")
    return found is not None and _attribute(found, "val") not in ("0", "false", "off")


def _marked(text: str, run: Any) -> str:
    """Marks the formats without which a run's text would merge with its neighbours into something else."""
    if _setting(run, "rPr/vertAlign") == "superscript" and text.isdecimal():
        text = f"^{text}"
    if _is_on(run, "strike") or _is_on(run, "dstrike"):
        text = f"~~{text}~~"
    return f"[Hidden: {text}]" if _is_on(run, "vanish") else text


def _within(element: Any, name: str) -> Iterator[Any]:
    """Yields the nearest descendants that have a name. A content control may stand between them and the element."""
    for child in element:
        if _name(child) == name:
            yield child
        elif _name(child) not in _SKIPPED:
            yield from _within(child, name)


def _root(part: Part) -> Any:
    return part.element if isinstance(part, XmlPart) else parse_xml(part.blob)


class _WordText:
    """Collects the text of a Word file's parts, and counts what is not text."""

    def __init__(self) -> None:
        self.images: list[Part] = []
        self.objects = Counter[str]()
        self.has_lists = False

    def of(self, element: Any, part: Part) -> str:
        """Returns the text of an element's children."""
        return "".join(self._own(child, part) for child in element)

    def _own(self, element: Any, part: Part) -> str:
        name = _name(element)
        if name in _SKIPPED:
            return ""
        if name == "t":
            return str(element.text or "")
        if name in _CHARACTERS:
            return _CHARACTERS[name]
        if name in _REFERENCES:
            return f"[{_REFERENCES[name]} {_attribute(element, 'id')}]"
        if name == "p":
            return self._paragraph(element, part)
        if name == "tbl":
            rows = (row for row in _within(element, "tr") if row.find("{*}trPr/{*}del") is None)
            return "".join(f"{table_row(self._cells(row, part))}\n" for row in rows) + "\n"
        if name in _OBJECTS:
            self.objects[_OBJECTS[name]] += 1
        elif name == "sym":
            self.objects["symbol"] += 1
        elif name in ("blip", "imagedata"):
            link = part.rels.get(_attribute(element, "embed") or _attribute(element, "id"))
            if link and not link.is_external:
                self.images.append(link.target_part)
            else:
                self.objects["linked picture"] += 1
        elif name == "oMath":
            self.objects["equation"] += 1
            return "[Equation]"
        text = self.of(element, part)
        if name == "hyperlink" and (link := part.rels.get(_attribute(element, "id"))) and link.target_ref != text:
            return f"[{text}]({link.target_ref})" if text else ""
        if name == "r" and text.strip():
            return _marked(text, element)
        return f"\n{text}" if name == "txbxContent" else text

    def _paragraph(self, element: Any, part: Part) -> str:
        if not (text := self.of(element, part).rstrip()):
            return ""
        style = _setting(element, "pPr/pStyle")
        listed = _setting(element, "pPr/numPr/numId") not in ("", "0") or style.startswith(("ListBullet", "ListNumber"))
        self.has_lists |= listed
        if style[:-1] == "Heading" and style[-1] in "123456":
            return f"{'#' * int(style[-1])} {text}\n"
        return f"- {text}\n" if listed else f"{text}\n"

    def _cells(self, row: Any, part: Part) -> Iterator[str]:
        """Yields a text for each column of a row, so that a merged cell shifts no other cell."""
        yield from [""] * int(_setting(row, "trPr/gridBefore") or 0)
        for cell in _within(row, "tc"):
            yield self.of(cell, part)
            yield from [""] * (int(_setting(cell, "tcPr/gridSpan") or 1) - 1)


def parse(stream: IO[bytes]) -> ParsedDocument:
    main, reader = Package.open(stream).main_document_part, _WordText()
    before, after = list[str](), list[str]()
    body = reader.of(_root(main), main).strip()
    for link in main.rels.values():
        kind = link.reltype.rpartition("/")[2]
        if kind in ("header", "footer") and (text := reader.of(_root(link.target_part), link.target_part).strip()):
            (before if kind == "header" else after).append(f"[{kind.title()}] {text}")
        for note in _root(link.target_part) if kind in _NOTES else ():
            if text := reader.of(note, link.target_part).strip():
                after.append(f"[{_NOTES[kind]} {_attribute(note, 'id')}] {text}")
    text = refusals.TextCounter().add("\n\n".join(filter(None, [*dict.fromkeys(before), body, *dict.fromkeys(after)])))
    # A scan that is pasted into a file often has a page number or a letterhead around it, so only the body counts.
    has_text = bool(body.strip("| \n"))
    pictures, notes = embedded(((each.blob, None) for each in dict.fromkeys(reader.images)), wanted=not has_text)
    notes += [note for noun, count in reader.objects.items() for note in refusals.left_out(count, noun)]
    if reader.has_lists:
        notes.append("The automatic numbers and bullets of its lists and headings are left out.")
    return ParsedDocument("office", [Page(text)], pictures, notes=notes)
