"""Reads the text of a PDF, and renders the pages that are scans."""

import ctypes
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

import pypdfium2 as pdfium
from pypdfium2 import raw

from hivelet.documents import limits, refusals
from hivelet.documents.formats.image import encoded
from hivelet.documents.types import Page, ParsedDocument, Picture

_STAMP_CHARACTERS = 100
"""The text that a scanned page may still have, such as a page number or a scanner's stamp."""
_RULES = 30
"""The lines and boxes that a page of text may have. With more, it is a drawing, or its letters are outlines."""


def _string(read: Callable[..., int]) -> str:
    """Calls one of PDFium's functions that fill a buffer with UTF-16."""
    buffer = ctypes.create_string_buffer(size := read(None, 0))
    read(ctypes.cast(buffer, ctypes.POINTER(raw.FPDF_WCHAR)), size)
    return buffer.raw.decode("utf-16-le", "replace").rstrip("\0").strip()


def _annotations(pdf: pdfium.PdfDocument, page: pdfium.PdfPage) -> Iterator[str]:
    """Yields a line for each filled form field and each comment. Neither is a part of the page's text."""
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        kind = raw.FPDFAnnot_GetSubtype(annotation)
        if kind == raw.FPDF_ANNOT_WIDGET and pdf.formenv:
            name, label, value = (
                _string(partial(read, pdf.formenv, annotation))
                for read in (
                    raw.FPDFAnnot_GetFormFieldName,
                    raw.FPDFAnnot_GetFormFieldAlternateName,
                    raw.FPDFAnnot_GetFormFieldValue,
                )
            )
            if value:
                yield f"[Field {label or name}: {value}]"
        elif kind not in (raw.FPDF_ANNOT_LINK, raw.FPDF_ANNOT_POPUP) and (
            comment := _string(partial(raw.FPDFAnnot_GetStringValue, annotation, b"Contents"))
        ):
            yield f"[Comment: {comment}]"
        raw.FPDFPage_CloseAnnot(annotation)


def _text(pdf: pdfium.PdfDocument, page: pdfium.PdfPage) -> str:
    with closing(page.get_textpage()) as layer:
        # PDFium marks a hyphen at the end of a line with one of these two characters.
        text = layer.get_text_range(errors="replace").replace("\ufffe", "-").replace("\x02", "-")
    lines = "\n".join([text, *dict.fromkeys(_annotations(pdf, page))]).replace("\0", "").splitlines()
    return "\n".join(line.rstrip() for line in lines).strip()


def _rendering(page: pdfium.PdfPage, number: int) -> Picture | None:
    """Returns a picture of a page, or None if the page is blank."""
    with closing(page.render(scale=(limits.RENDERED_SIDE - 0.01) / max(page.get_size()))) as bitmap:
        image = bitmap.to_pil().convert("RGB")
    if all(lowest == highest for lowest, highest in image.getextrema()):
        return None
    picture = encoded(image, number)
    # A scanner's noise makes a PNG ten times as large as a JPEG.
    return picture if len(picture.content) < 300_000 else encoded(image, number, photo=True)


def _open(path: Path) -> pdfium.PdfDocument:
    try:
        return pdfium.PdfDocument(path)
    except pdfium.PdfiumError as error:
        locked = error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY)
        raise (refusals.encrypted() if locked else refusals.corrupt()) from None


def parse(path: Path) -> ParsedDocument:
    pdf, counter = _open(path), refusals.TextCounter()
    pdf.init_forms()
    refusals.check_pages(len(pdf), "pages")
    pages, pictures, unshown_scans, unshown_images = list[Page](), list[Picture](), 0, 0
    for number in range(1, len(pdf) + 1):
        with closing(pdf[number - 1]) as page:
            pages.append(Page(text := counter.add(_text(pdf, page)), number))
            objects = Counter(each.type for each in page.get_objects())
            images = objects[raw.FPDF_PAGEOBJ_IMAGE]
            draws = images or objects[raw.FPDF_PAGEOBJ_PATH] > _RULES
            is_scan = draws and len(text) < _STAMP_CHARACTERS if text else objects or raw.FPDFPage_GetAnnotCount(page)
            if is_scan and len(pictures) == limits.PICTURES:
                unshown_scans += 1
            elif is_scan and (picture := _rendering(page, number)):
                pictures.append(picture)
            else:
                unshown_images += images
    notes = refusals.left_out(unshown_scans, "more scanned page") + refusals.left_out(unshown_images, "picture")
    notes += refusals.left_out(pdf.count_attachments(), "attached file")
    if pdf.get_formtype() == raw.FORMTYPE_XFA_FULL:
        notes.append("It is an XFA form, whose fields are left out. Print it to a new PDF to include them.")
    return ParsedDocument("pdf", pages, pictures, notes=notes)
