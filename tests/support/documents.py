"""Builds small documents in each format."""

import io

import openpyxl
from docx import Document
from PIL import Image, ImageDraw, ImageFont
from pptx import Presentation


def saved(document, *arguments, **options) -> bytes:
    """Returns the bytes that a document's or an image's `save` method writes."""
    buffer = io.BytesIO()
    document.save(buffer, *arguments, **options)
    return buffer.getvalue()


def pdf_of(objects: list[bytes], trailer: bytes = b"") -> bytes:
    """Returns a PDF with these objects, which are numbered from 1. The first one is the catalog."""
    content, offsets = bytearray(b"%PDF-1.4\n"), []
    for number, body in enumerate(objects, 1):
        offsets.append(len(content))
        content += b"%d 0 obj\n%b\nendobj\n" % (number, body)
    table = b"".join(b"%010d 00000 n \n" % offset for offset in offsets)
    size = len(objects) + 1
    end = b"trailer\n<< /Size %d /Root 1 0 R %b >>\nstartxref\n%d\n%%%%EOF\n" % (size, trailer, len(content))
    return bytes(content) + b"xref\n0 %d\n0000000000 65535 f \n" % size + table + end


def pdf(*page_texts: str) -> bytes:
    """Returns a PDF with a page for each text. A text may have up to 60 lines, in the letters of Windows-1252."""
    kids = b" ".join(b"%d 0 R" % (4 + 2 * index) for index in range(len(page_texts)))
    objects = [
        b"<< /Type /Catalog /Pages 2 0 R >>",
        b"<< /Type /Pages /Kids [%b] /Count %d >>" % (kids, len(page_texts)),
        b"<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >>",
    ]
    for text in page_texts:
        lines = b" ".join(b"<%b> Tj T*" % line.encode("cp1252").hex().encode() for line in text.splitlines())
        stream = b"BT /F1 11 Tf 12.5 TL 50 800 Td %b ET" % lines
        page = b"/Type /Page /Parent 2 0 R /MediaBox [0 0 595 842] /Resources << /Font << /F1 3 0 R >> >>"
        objects.append(b"<< %b /Contents %d 0 R >>" % (page, len(objects) + 2))
        objects.append(b"<< /Length %d >>\nstream\n%b\nendstream" % (len(stream), stream))
    return pdf_of(objects)


def image(text: str) -> Image.Image:
    """Returns a white image that shows a text in large black letters."""
    font = ImageFont.load_default(48)
    _, _, width, height = ImageDraw.Draw(Image.new("RGB", (1, 1))).multiline_textbbox((0, 0), text, font, spacing=16)
    drawn = Image.new("RGB", (max(int(width) + 80, 640), max(int(height) + 80, 240)), "white")
    ImageDraw.Draw(drawn).multiline_text((40, 40), text, "black", font, spacing=16)
    return drawn


def png(text: str) -> bytes:
    return saved(image(text), "PNG")


def scanned_pdf(text: str) -> bytes:
    """Returns a PDF whose only page is a picture of a text."""
    return saved(image(text), "PDF", quality=95, creationDate=None, modDate=None)


def docx(*paragraphs: str) -> bytes:
    document = Document()
    for paragraph in paragraphs:
        document.add_paragraph(paragraph)
    return saved(document)


def xlsx(rows) -> bytes:
    """Returns a workbook with one sheet, which is named `Sheet`."""
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return saved(book)


def pptx(*slide_texts: str) -> bytes:
    presentation = Presentation()
    for text in slide_texts:
        presentation.slides.add_slide(presentation.slide_layouts[5]).shapes.title.text = text
    return saved(presentation)
