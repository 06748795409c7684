"""Text files and web pages."""

import pytest

from hivelet import HiveletError

CSV = "Artikel;Preis\nKäse;1,50 €\nGröße;„2“\n"
RUSSIAN = "Товар;Цена\nСыр твёрдый;150\nМолоко свежее;80\n"  # noqa: RUF001


@pytest.mark.parametrize(
    ("saved_as", "reported"),
    [
        ("utf-8", "utf-8"),
        ("utf-8-sig", "utf-8"),
        ("utf-16", "utf-16"),
        ("utf-16-le", "utf-16-le"),
        ("utf-16-be", "utf-16-be"),
        ("utf-32", "utf-32"),
        ("cp1252", "cp1252"),
    ],
)
async def test_a_csv_is_handed_on_as_its_text(read, saved_as, reported):
    document = await read(CSV.replace("\n", "\r\n").encode(saved_as), "prices.csv")
    assert (document.kind, document.text, document.encoding) == ("text", CSV, reported)
    assert bool(document.notes) == (saved_as == "cp1252")


@pytest.mark.parametrize("text", ["Café", "é", "Müller;5 €\n", "£5", "Größe\n1\n", "naïve — “ok”", "a;b\n½;20°C\n"])
async def test_a_short_windows_file_is_read(read, text):
    assert (await read(text.encode("cp1252"))).text == text


@pytest.mark.parametrize(
    "text",
    [
        "",
        " \n",
        "§¶†‡•" * 9,
        "\x1b[31mred\x1b[0m",
        "# coding: latin-1\né",
        "BMW;1",
        "GIF89a is old.",
        "<svg/>",
        "A %PDF-",
    ],
)
async def test_valid_utf_8_is_never_taken_for_something_else(read, text):
    assert (await read(text.encode())).text == text


async def test_a_named_encoding_applies_to_files_that_are_not_unicode(read):
    for saved_as in ("cp1251", "utf-8", "utf-16"):
        document = await read(RUSSIAN.encode(saved_as), encoding="windows-1251")
        assert (document.text, document.encoding, document.notes) == (RUSSIAN, saved_as, [])
    with pytest.raises(HiveletError, match="Line 2 is not valid `utf-8`"):
        await read(CSV.encode("cp1252"), encoding="utf-8")
    for wrong in ("klingon", "base64", ""):
        with pytest.raises(HiveletError, match=f"`file`. There is no encoding `{wrong}`"):
            await read(b"a", encoding=wrong)


@pytest.mark.parametrize("stray", [b"\xff", b"\xe9", "€".encode()[:2]])
@pytest.mark.parametrize("encoding", [None, "utf-8"])
async def test_a_stray_byte_spoils_nothing_else_in_utf_8(read, stray, encoding):
    document = await read("Müller café\n".encode() + stray, encoding=encoding)
    assert (document.text, len(document.notes)) == ("Müller café\n" + "\ufffd" * len(stray), 1)


async def test_a_forms_entries_are_read_but_not_its_secrets(read):
    form = '<input value="41"> <input type=checkbox checked> <input type=radio> <input type=password value=secret>'
    assert (await read(form.encode(), "form.html")).text == "[41] [x] [ ]"


async def test_an_empty_file_is_no_pdf(read):
    with pytest.raises(HiveletError, match=r"`a\.PDF`\. It is empty"):
        await read(b"", "a.PDF")


async def test_another_code_page_is_refused_with_the_fix(read):
    with pytest.raises(HiveletError, match="name its `encoding`"):
        await read(RUSSIAN.encode("cp1251"))


async def test_a_web_page_keeps_its_tables_and_loses_its_code(read):
    page = """<!DOCTYPE html><html><head><meta charset="windows-1251"><title>Цены</title><style>p {}</style></head>
    <body><script>alert(1)</script><h1>Q3_total</h1><img src="logo.png" alt="Logo">
    <table><tr><th>Item<th>Price<tr><td>A|B<td>10<sup>2</sup></table><ul><li>One<li>Two</ul>"""
    document = await read(page.encode("cp1251"))
    assert (document.kind, document.encoding) == ("html", "cp1251")
    assert [line for line in document.text.splitlines() if line] == [
        "Цены",
        "# Q3_total",
        "[Picture: Logo]",
        "| Item | Price |",
        "| --- | --- |",
        "| A\\|B | 10^2^ |",
        "* One",
        "* Two",
    ]
    assert document.notes == ["It has 1 picture, which is left out."]
    source = await read(page.encode("cp1251"), html_source=True)
    assert (source.kind, source.text) == ("text", page)


async def test_a_fragment_is_a_web_page_only_by_its_suffix(read):
    assert [(await read(b"<p>Hi</p>", name)).text for name in ("a.html", "a.md")] == ["Hi", "<p>Hi</p>"]


async def test_a_long_page_arrives_whole_and_a_deep_one_is_not_cut_silently(read):
    assert (await read(b"<html>" + b"<p>Some words.</p>" * 8_000 + b"End")).text.count("words") == 8_000
    assert (await read(b"<html>" + b"<div>" * 400 + b"Deep" + b"</div>" * 400 + b"End")).text == "Deep\n\nEnd"
