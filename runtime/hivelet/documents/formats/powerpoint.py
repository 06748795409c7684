"""Reads the slides of a PowerPoint file."""

from collections import Counter
from collections.abc import Iterator
from typing import IO, Any

from pptx.package import Package
from pptx.shapes.group import GroupShape

from hivelet.documents import refusals
from hivelet.documents.formats.image import embedded
from hivelet.documents.formats.tables import table_row
from hivelet.documents.types import Page, ParsedDocument

_OBJECTS = {
    "chart": "chart",
    "chartEx": "chart",
    "diagramData": "diagram",
    "oleObject": "embedded object",
    "package": "embedded object",
    "media": "recording",
    "comments": "comment thread",
}


def _texts(shapes: Any) -> Iterator[str]:
    for shape in shapes:
        if isinstance(shape, GroupShape):
            yield from _texts(shape.shapes)
        elif shape.has_text_frame:
            yield shape.text_frame.text
        elif getattr(shape, "has_table", False):
            yield "\n".join(table_row(cell.text for cell in row.cells) for row in shape.table.rows)


def parse(stream: IO[bytes]) -> ParsedDocument:
    # `pptx.Presentation` would refuse a slide show or a template, which have the same content.
    package: Any = Package.open(stream)
    slides, counter = package.main_document_part.presentation.slides, refusals.TextCounter()
    refusals.check_pages(len(slides), "slides")
    pages, images, objects = list[Page](), dict[Any, int](), Counter[str]()
    for number, slide in enumerate(slides, 1):
        for struck in slide.element.xpath(".//a:r[a:rPr/@strike != 'noStrike']/a:t"):
            struck.text = f"~~{struck.text or ''}~~"
        texts = list(_texts(slide.shapes))
        if slide.has_notes_slide and (frame := slide.notes_slide.notes_text_frame) and frame.text.strip():
            texts.append(f"[Notes] {frame.text}")
        text = "\n".join(each.strip() for each in texts if each.strip()).replace("\v", "\n")
        pages.append(Page(counter.add(text), number))
        # python-pptx does not list a shape that has a second version for old programs, such as one with an equation.
        objects["special shape"] += len(slide.element.findall(".//{*}spTree/{*}AlternateContent"))
        for link in slide.part.rels.values():
            kind = link.reltype.rpartition("/")[2]
            if kind == "image" and not link.is_external:
                images.setdefault(link.target_part, number)
            elif kind in _OBJECTS or kind == "image":
                objects[_OBJECTS.get(kind, "linked picture")] += 1
    has_text = any(page.text for page in pages)
    pictures, notes = embedded(((part.blob, number) for part, number in images.items()), wanted=not has_text)
    notes += [note for noun, count in objects.items() for note in refusals.left_out(count, noun)]
    return ParsedDocument("office", pages, pictures, notes=notes)
