"""Reads images, and converts those that model providers would refuse or misread."""

import io
from collections.abc import Iterable
from pathlib import Path
from typing import cast

from PIL import ExifTags, Image, ImageOps

from hivelet.documents import limits, refusals
from hivelet.documents.types import ParsedDocument, Picture

# Pillow can open more formats, some of them by running other programs.
_FORMATS = ["PNG", "JPEG", "WEBP", "GIF", "BMP", "TIFF", "AVIF"]
# A camera's MPO file is a JPEG that has a preview appended.
_TAKEN = {"PNG": "image/png", "JPEG": "image/jpeg", "MPO": "image/jpeg", "WEBP": "image/webp", "GIF": "image/gif"}
_JPEG = ("JPEG", "MPO")

Image.MAX_IMAGE_PIXELS = None


def encoded(image: Image.Image, page: int | None, *, photo: bool = False) -> Picture:
    """Returns an RGB or gray image as a PNG, or as a JPEG if it is a photo or if the PNG would be too large."""
    while True:
        buffer = io.BytesIO()
        image.save(buffer, "JPEG" if photo else "PNG", quality=85, compress_level=3, icc_profile=None)
        if buffer.tell() <= limits.PICTURE_BYTES:
            return Picture(buffer.getvalue(), "image/jpeg" if photo else "image/png", *image.size, page)
        if photo:
            image = image.resize((max(image.width * 3 // 4, 1), max(image.height * 3 // 4, 1)))
        photo = True


def _shrunk(image: Image.Image, side: int) -> Image.Image:
    """Returns an image as RGB or gray, with at most `side` pixels a side, and with white for what is transparent."""
    if image.mode.startswith(("I", "F")):
        # A plain conversion would turn every value above 255 white.
        image = image.convert("F")
        highest = max(cast(float, image.getextrema()[1]), 1e-9)
        image = image.point(lambda value: value * (255 / highest))
    mode = "RGBA" if image.has_transparency_data else "L" if image.mode in ("1", "L", "F") else "RGB"
    scale = min(side / max(image.size), 1)
    width, height = max(round(image.width * scale), 1), max(round(image.height * scale), 1)
    result = Image.new("L" if mode == "L" else "RGB", (width, height), "white")
    # One strip is converted at a time, because a second copy of a large scan would not fit into memory.
    for top in range(0, height, 128):
        bottom = min(top + 128, height)
        strip = image.crop((0, top * image.height // height, image.width, bottom * image.height // height))
        strip = strip.convert(mode).resize((width, bottom - top), Image.Resampling.BOX)
        result.paste(strip, (0, top), strip if mode == "RGBA" else None)
    return result


def _converted(image: Image.Image, page: int | None) -> Picture:
    # A long screenshot keeps more of its length, or else its text would be too narrow to read.
    side = limits.PICTURE_SIDE if max(image.size) > 4 * min(image.size) else limits.SHRUNK_SIDE
    # A JPEG can be decoded at a fraction of its size, which takes a fraction of the memory.
    image.draft(None, (max(image.width * side * 3 // 4 // max(image.size), 1), 1))
    image.load()
    result = _shrunk(image, side)
    result.getexif()[ExifTags.Base.Orientation] = image.getexif().get(ExifTags.Base.Orientation, 1)
    ImageOps.exif_transpose(result, in_place=True)
    return encoded(result, page, photo=image.format in _JPEG)


def _check_pixels(image: Image.Image) -> None:
    if image.width * image.height > limits.PIXELS:
        size = f"{image.width:,} by {image.height:,} pixels"
        raise refusals.too_large(f"It has {size}, and an image may have {limits.PIXELS:,} in all. Make it smaller.")


def _read(source: Path | io.BytesIO, size: int, page: int | None = None) -> ParsedDocument:
    with Image.open(source, formats=_FORMATS) as image:
        _check_pixels(image)
        frames = 1 if image.format in _JPEG else getattr(image, "n_frames", 1)
        if image.format == "TIFF" and frames > 1:
            pictures = []
            for index in range(min(frames, limits.PICTURES)):
                image.seek(index)
                _check_pixels(image)
                pictures.append(_converted(image, page or index + 1))
            return ParsedDocument(
                "image", pictures=pictures, notes=refusals.left_out(frames - len(pictures), "more page")
            )
        if (
            image.format in _TAKEN
            and frames == 1
            and image.mode != "CMYK"
            and size <= limits.PICTURE_BYTES
            and max(image.size) <= limits.PICTURE_SIDE
            # Pillow decodes a whole PNG to look for EXIF data after its pixels, where browsers ignore it.
            and Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1) not in range(2, 9)
        ):
            content = source.read_bytes() if isinstance(source, Path) else source.getvalue()
            picture = Picture(content, _TAKEN[image.format], *image.size, page)
            _check_intact(content)
            return ParsedDocument("image", pictures=[picture])
        notes = ["It is animated, and only its first frame is shown."] if frames > 1 else []
        return ParsedDocument("image", pictures=[_converted(image, page)], notes=notes)


def _check_intact(content: bytes) -> None:
    """Raises an error if an image is cut short or damaged, which a provider would report without the file's name."""
    with Image.open(io.BytesIO(content), formats=_FORMATS) as image:
        if image.format == "PNG":
            image.verify()
        else:
            image.draft(None, (1, 1))
            image.load()


def embedded(images: Iterable[tuple[bytes, int | None]], *, wanted: bool) -> tuple[list[Picture], list[str]]:
    """Converts the images of an Office file, each given with its page. Returns them, and a note on those left out."""
    pictures, skipped = list[Picture](), 0
    for content, page in images:
        try:
            room = limits.PICTURES - len(pictures) if wanted else 0
            found = _read(io.BytesIO(content), len(content), page).pictures[:1] if room else []
        except (OSError, SyntaxError):
            # Office also has vector formats, which Pillow cannot draw.
            found = []
        pictures += found
        skipped += not found
    return pictures, refusals.left_out(skipped, "more picture" if pictures else "picture")


def parse(path: Path) -> ParsedDocument:
    return _read(path, path.stat().st_size)
