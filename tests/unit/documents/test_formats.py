"""PDFs, images and Office files."""

import io
import os
from datetime import date, datetime, timedelta
from zipfile import ZipFile

import openpyxl
import pytest
from docx import Document
from docx.opc.packuri import PackURI
from docx.opc.part import Part
from docx.oxml.parser import parse_xml
from PIL import Image
from pptx import Presentation

from hivelet.documents import limits
from tests.support.documents import docx, image, pdf, pdf_of, png, pptx, saved, scanned_pdf, xlsx

W = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'


def opened(picture):
    return Image.open(io.BytesIO(picture.content))


def edited(content, member, *changes):
    """Returns a zip archive in which some bytes of one member are replaced."""
    buffer = io.BytesIO()
    with ZipFile(io.BytesIO(content)) as source, ZipFile(buffer, "w") as target:
        for name in source.namelist():
            data = source.read(name)
            for old, new in changes if name == member else ():
                assert old in data
                data = data.replace(old, new)
            target.writestr(name, data)
    return buffer.getvalue()


async def test_a_pdf_has_a_page_for_each_of_its_own(read):
    document = await read(pdf("Invoice (1)\nTotal: 5 €", "", "Thanks"))
    assert document.text == "[Page 1]\nInvoice (1)\nTotal: 5 €\n\n[Page 2]\n\n\n[Page 3]\nThanks"
    assert (document.kind, document.pictures, document.notes) == ("pdf", [], [])


async def test_a_scan_is_rendered_the_same_each_time(read):
    document = await read(scanned_pdf("Total: 42"))
    (picture,) = document.pictures
    assert (document.text, len(document.pages), picture.page, picture.width) == ("", 1, 1, 1600)
    assert opened(picture).convert("L").getextrema() == (0, 255)
    assert await read(scanned_pdf("Total: 42")) == document


@pytest.mark.parametrize(("format", "noun"), [("PDF", "scanned pages"), ("TIFF", "pages")])
async def test_pictures_beyond_the_limit_get_a_note(read, format, noun):
    strip = image("A").crop((0, 40, 640, 90)).convert("1")
    document = await read(saved(strip, format, save_all=True, append_images=[strip] * 22))
    assert [each.page for each in document.pictures] == list(range(1, 21))
    assert document.notes == [f"It has 3 more {noun}, which are left out."]


async def test_a_pdfs_form_fields_and_comments_are_text(read):
    objects = [
        b"<< /Type /Catalog /Pages 2 0 R /AcroForm << /Fields [4 0 R] >> >>",
        b"<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        b"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 200 200] /Annots [4 0 R 5 0 R] >>",
        b"<< /Type /Annot /Subtype /Widget /FT /Tx /T (Total) /V (42.50) /Rect [10 10 90 30] >>",
        b"<< /Type /Annot /Subtype /Text /Contents (Paid.) /Rect [10 50 30 70] >>",
    ]
    assert (await read(pdf_of(objects))).pages[0].text == "[Field Total: 42.50]\n[Comment: Paid.]"


@pytest.mark.parametrize("format", ["PNG", "JPEG", "WEBP", "GIF"])
async def test_an_ordinary_image_goes_as_it_is(read, format):
    document = await read(content := saved(image("Hi"), format), "wrong.txt")
    (picture,) = document.pictures
    assert (picture.content, picture.media_type) == (content, f"image/{format.lower()}")
    assert (document.kind, document.pages, picture.width, picture.height) == ("image", [], 640, 240)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF"])
async def test_a_rotated_photo_is_turned_upright(read, format):
    exif = Image.Exif()
    exif[0x0112] = 6
    (picture,) = (await read(saved(image("Hi"), format, exif=exif))).pictures
    assert (picture.width, picture.height) == opened(picture).size == (240, 640)
    assert 0x0112 not in opened(picture).getexif()


@pytest.mark.parametrize(
    "build",
    [
        lambda: saved(image("Hi"), "BMP"),
        lambda: saved(image("Hi").convert("CMYK"), "JPEG"),
        lambda: saved(image("Hi").convert("L").convert("I").point(lambda v: v * 200 + 9000).convert("I;16"), "TIFF"),
        lambda: saved(Image.merge("LA", [Image.new("L", (640, 240)), image("Hi").convert("L")]), "TIFF"),
        lambda: saved(image("Hi").resize((9_000, 240)), "PNG"),
        lambda: saved(Image.frombytes("RGB", (1_200, 1_200), os.urandom(3 * 1_200**2)), "PNG", compress_level=0),
    ],
    ids=["bmp", "cmyk", "16 bits", "transparent", "wide", "heavy"],
)
async def test_other_images_are_converted_and_still_show_something(read, build):
    (picture,) = (await read(build())).pictures
    darkest, lightest = opened(picture).convert("L").getextrema()
    assert lightest - darkest > 150
    assert (opened(picture).get_format_mimetype(), opened(picture).mode in ("RGB", "L")) == (picture.media_type, True)
    assert len(picture.content) <= limits.PICTURE_BYTES
    assert picture.width <= limits.PICTURE_SIDE


async def test_an_animation_gives_its_first_frame(read):
    document = await read(saved(image("A"), "GIF", save_all=True, append_images=[image("B")]))
    assert ([each.media_type for each in document.pictures], "first frame" in document.notes[0]) == (
        ["image/png"],
        True,
    )


async def test_word_text_comes_from_every_part_in_order(read):
    word = Document()
    word.sections[0].header.paragraphs[0].text, word.sections[0].footer.paragraphs[0].text = "Acme", "Bank"
    word.add_heading("Invoice", 1)
    table = word.add_table(2, 3)
    table.cell(0, 0).merge(table.cell(0, 1)).text, table.cell(0, 2).text, table.cell(1, 2).text = "Item", "Sum", "5"
    box = "<w:txbxContent><w:p><w:r><w:t>Boxed</w:t></w:r></w:p></w:txbxContent>"
    for inner in (
        "<w:del><w:r><w:delText>30</w:delText></w:r></w:del><w:ins><w:r><w:t>60</w:t></w:r></w:ins>",
        '<w:sdt><w:sdtContent><w:r><w:t>days</w:t><w:footnoteReference w:id="2"/></w:r></w:sdtContent></w:sdt>',
        f'<w:r><AlternateContent xmlns="mc"><Choice>{box}</Choice><Fallback>{box}</Fallback></AlternateContent></w:r>',
    ):
        word.add_paragraph()._p.extend(parse_xml(f"<w:p {W}>{inner}</w:p>"))
    notes = f'<w:footnotes {W}><w:footnote w:id="2"><w:p><w:r><w:t>Net.</w:t></w:r></w:p></w:footnote></w:footnotes>'
    part = Part(PackURI("/word/footnotes.xml"), "application/xml", notes.encode(), word.part.package)
    word.part.relate_to(part, "http://schemas.openxmlformats.org/officeDocument/2006/relationships/footnotes")
    word.add_picture(io.BytesIO(png("Logo")))
    document = await read(saved(word))
    assert [line for line in document.text.splitlines() if line] == [
        "[Header] Acme",
        "# Invoice",
        "| Item |  | Sum |",
        "|  |  | 5 |",
        "60",
        "days[Footnote 2]",
        "Boxed",
        "[Footer] Bank",
        "[Footnote 2] Net.",
    ]
    assert (document.pictures, document.notes) == ([], ["It has 1 picture, which is left out."])
    assert (await read(docx("One", "Two"))).text == "One\nTwo"


async def test_an_office_file_without_text_gives_its_pictures(read):
    word, slides, scan = Document(), Presentation(), png("Total: 42")
    word.add_picture(io.BytesIO(scan))
    slides.slides.add_slide(slides.slide_layouts[6]).shapes.add_picture(io.BytesIO(scan), 0, 0)
    for office, page in ((word, None), (slides, 1)):
        document = await read(saved(office))
        assert (document.text, [(each.content, each.page) for each in document.pictures]) == ("", [(scan, page)])


async def test_excel_values_are_unharmed(read):
    book = openpyxl.Workbook()
    book.active.append(["a, b", "007", 123456789012345, 1234.5678, True, None, 0.125, 501])
    book.active.append([date(2024, 2, 1), datetime(2024, 2, 1, 9, 30), timedelta(hours=26, seconds=5)])
    book.active["G1"].number_format, book.active["H1"].number_format = "0%", "00000"
    hidden = book.create_sheet("Old")
    hidden["B2"], hidden.sheet_state = "x", "hidden"
    document = await read(saved(book))
    assert document.text == (
        '[Sheet Sheet]\n"a, b",007,123456789012345,1234.5678,TRUE,,12.5%,00501\n'
        "2024-02-01,2024-02-01T09:30:00,26:00:05\n\n[Sheet Old]\n\n,x"
    )
    assert document.notes == ["The sheet `Old` is hidden in Excel."]


async def test_a_formula_gives_its_result_or_else_itself_whatever_size_the_sheet_declares(read):
    content = xlsx([[1, "=A1+1"], [], [2], [3, "=A4*2"], ["=A1*9"]])
    content = edited(
        content,
        "xl/worksheets/sheet1.xml",
        (b"<f>A1+1</f><v></v>", b"<f>A1+1</f><v>2</v>"),
        (b'ref="A1:B5"', b'ref="A1"'),
    )
    document = await read(content)
    assert document.pages[0].text == "1,2\n\n2\n3,=A4*2\n=A1*9"
    assert "2 of its formulas" in document.notes[0]


async def test_slides_give_their_text_tables_groups_and_notes(read):
    slides = Presentation(io.BytesIO(pptx("Plan", "Costs")))
    slide = slides.slides[1]
    slide.shapes.add_group_shape().shapes.add_textbox(0, 0, 9, 9).text = "Grouped"
    table = slide.shapes.add_table(1, 2, 0, 0, 9, 9).table
    table.cell(0, 0).text, table.cell(0, 1).text = "Rent", "5"
    slide.notes_slide.notes_text_frame.text = "Smile."
    assert (
        await read(saved(slides))
    ).text == "[Slide 1]\nPlan\n\n[Slide 2]\nCosts\nGrouped\n| Rent | 5 |\n[Notes] Smile."


async def test_text_that_is_struck_through_or_hidden_merges_into_no_number(read):
    word, slides, book = Document(), Presentation(), openpyxl.Workbook()
    paragraph = word.add_paragraph()
    for text, format, is_on in (("50", "strike", True), ("40", "strike", False), ("1", "hidden", True)):
        setattr(paragraph.add_run(text).font, format, is_on)
    line = slides.slides.add_slide(slides.slide_layouts[5]).shapes.title.text_frame.paragraphs[0]
    for text, strike in (("50", "sngStrike"), ("40", "noStrike")):
        (run := line.add_run()).text = text
        run.font._element.set("strike", strike)
    book.active.cell(1, 1, 50).font = openpyxl.styles.Font(strike=True)
    assert (await read(saved(word))).text == "~~50~~40[Hidden: 1]"
    assert (await read(saved(slides))).pages[0].text == "~~50~~40"
    assert "struck through" in (await read(saved(book))).notes[0]
