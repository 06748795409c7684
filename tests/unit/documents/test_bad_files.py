"""Files that are refused, and the process that confines a parser."""

import asyncio
import gzip
import hashlib
import io
import struct
import subprocess
import sys
import zlib
from contextlib import suppress
from zipfile import ZIP_DEFLATED, ZipFile

import psutil
import pytest
from cryptography.hazmat.decrepit.ciphers.algorithms import ARC4
from cryptography.hazmat.primitives.ciphers import Cipher

from hivelet import HiveletError
from hivelet.documents import limits
from hivelet.documents.reading import read_document
from tests.support.documents import docx, image, pdf, pdf_of, png, saved
from tests.support.waiting import until

OLE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(2_000)
PADDING = bytes.fromhex("28BF4E5E4E758A4164004E56FFFA01082E2E00B6D0683E802F0CA9FE6453697A")


def one_page(stream, about=b"", more=(), trailer=b""):
    font = b"<< /Font << /F1 << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >> >> >>"
    objects = [
        b"<< /Type /Catalog /Pages 2 0 R >>",
        b"<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        b"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 200 200] /Resources %b /Contents 4 0 R >>" % font,
        b"<< /Length %d %b >>\nstream\n%b\nendstream" % (len(stream), about, stream),
    ]
    return pdf_of([*objects, *more], trailer)


def encrypted_pdf(password):
    """Returns a PDF that forbids copying, under revision 2 of the standard security handler."""

    def rc4(key, data):
        return Cipher(ARC4(key), None).encryptor().update(data)

    owner = bytes(range(32))
    key = hashlib.md5((password + PADDING)[:32] + owner + struct.pack("<i", -64) + b"id").digest()[:5]
    stream = rc4(hashlib.md5(key + b"\4\0\0\0\0").digest()[:10], b"BT /F1 9 Tf 9 9 Td (Secret) Tj ET")
    hashes = owner.hex().encode(), rc4(key, PADDING).hex().encode()
    handler = b"<< /Filter /Standard /V 1 /R 2 /P -64 /O <%b> /U <%b> >>" % hashes
    return one_page(stream, more=[handler], trailer=b"/Encrypt 5 0 R /ID [(id) (id)]")


def pdf_bomb():
    return one_page(zlib.compress(b"0 0 1 1 re f " * 3_000_000, 1), b"/Filter /FlateDecode")


def word_bomb(mib):
    buffer = io.BytesIO()
    with ZipFile(io.BytesIO(docx())) as source, ZipFile(buffer, "w", ZIP_DEFLATED, compresslevel=1) as target:
        for name in set(source.namelist()) - {"word/document.xml"}:
            target.writestr(name, source.read(name))
        with target.open("word/document.xml", "w") as member:
            for piece in (b"<document>", *[b"<p/>" * 2**18] * mib, b"</document>"):
                member.write(piece)
    return buffer.getvalue()


def png_claiming(side):
    content, header = png("A"), b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0)
    return content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:]


def zipped(*names):
    with ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name in names:
            archive.writestr(name, "A")
    return buffer.getvalue()


BAD = {
    "cut.pdf": (lambda: pdf("Hi")[:200], "InvalidInput", "corrupt"),
    "cut.docx": (lambda: docx("Hi")[:2_000], "InvalidInput", "corrupt"),
    "cut.png": (lambda: png("Hi")[:-200], "InvalidInput", "corrupt"),
    "cut.jpg": (lambda: saved(image("Hi"), "JPEG")[:-900], "InvalidInput", "corrupt"),
    "locked.pdf": (lambda: encrypted_pdf(b"pass"), "InvalidInput", "encrypted"),
    "locked.xlsx": (lambda: OLE + "EncryptedPackage".encode("utf-16-le"), "InvalidInput", "encrypted"),
    "old.doc": (lambda: OLE, "InvalidInput", "old Office format"),
    "letter.odt": (lambda: zipped("mimetype", "content.xml"), "InvalidInput", "OpenDocument"),
    "files.zip": (lambda: zipped("word/a.txt"), "InvalidInput", "archive"),
    "log.gz": (lambda: gzip.compress(b"A"), "InvalidInput", "archive"),
    "photo.heic": (lambda: b"\0\0\0\x18ftypheic", "InvalidInput", "HEIC"),
    "program": (lambda: b"\x7fELF\2\1\1\0" + bytes(range(256)), "InvalidInput", "binary"),
    "stray.txt": (lambda: b"A first line.\nA second\0 line.\n", "InvalidInput", "zero byte in line 2"),
    "zeros": (lambda: bytes(64), "InvalidInput", "binary"),
    "long.txt": (lambda: b"a" * (limits.TEXT_BYTES + 1), "TooLarge", "32 MiB"),
    "long.pdf": (lambda: pdf(*[""] * (limits.PAGES + 1)), "TooLarge", "10,001 pages"),
    "pixels.png": (lambda: png_claiming(50_000), "TooLarge", "50,000 by 50,000 pixels"),
    "heavy.png": (lambda: png_claiming(15_000), "TooLarge", "of memory"),
    "huge.docx": (lambda: word_bomb(513), "TooLarge", "unpacks to"),
    "heavy.docx": (lambda: word_bomb(40), "TooLarge", "of memory"),
    "heavy.pdf": (pdf_bomb, "TooLarge", "of memory"),
}


@pytest.mark.parametrize("name", BAD)
async def test_a_bad_file_is_refused_by_name_and_cause(read, name):
    build, reason, cause = BAD[name]
    if cause == "of memory" and sys.platform != "linux":
        pytest.skip("Only Linux refuses an allocation.")
    with pytest.raises(HiveletError, match=f"^{reason}: Cannot read `{name}`. .*{cause}"):
        await read(build(), name)


async def test_a_pdf_with_only_an_owners_password_is_read(read):
    assert (await read(encrypted_pdf(b""))).pages[0].text == "Secret"


async def test_a_missing_file_and_a_folder_are_refused(tmp_path):
    for path, cause in ((tmp_path / "none", "No such file"), (tmp_path, "It is not a regular file")):
        with pytest.raises(HiveletError, match=f"`a`. {cause}"):
            await read_document(path, "a")


@pytest.mark.parametrize("limit", ["READER_CPU_SECONDS", "READER_SECONDS"])
async def test_a_parser_is_stopped_at_its_time_limit(read, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 0.001)
    with pytest.raises(HiveletError, match=r"TooLarge: Cannot read `file`\. It takes over"):
        await read(docx("Hi"))


def readers():
    found = []
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            found += [child] if "hivelet.documents.child" in child.cmdline() else []
    return found


async def test_two_parsers_run_at_once_and_end_with_their_callers(tmp_path):
    (path := tmp_path / "slow.html").write_text("<html>" + "<p>Words.</p>" * 100_000)
    callers = [asyncio.create_task(read_document(path, "slow.html")) for _ in range(4)]
    await until(lambda: len(readers()) >= 2)
    # A stopped process never finishes, so only the cancellation can end it.
    for child in (running := readers()):
        child.suspend()
    assert (len(readers()), len(asyncio.all_tasks() & set(callers))) == (2, 4)
    for caller in callers:
        caller.cancel()
    await until(lambda: not any(child.is_running() for child in running) and not readers())


def test_reading_imports_no_parser_and_creates_no_task(tmp_path):
    (tmp_path / "a.pdf").write_bytes(pdf("Hi"))
    program = """if True:
        import asyncio, pathlib, sys
        from hivelet.documents.reading import read_document

        async def main():
            asyncio.get_running_loop().set_task_factory(lambda *_, **__: sys.exit("A task was created."))
            print((await read_document(pathlib.Path(sys.argv[1]), "a")).pages[0].text)
            asyncio.get_running_loop().set_task_factory(None)

        asyncio.run(main())
        print(*{"PIL", "pypdfium2", "lxml", "openpyxl", "bs4", "charset_normalizer"} & set(sys.modules))
    """
    assert subprocess.check_output([sys.executable, "-c", program, tmp_path / "a.pdf"], text=True).split() == ["Hi"]
