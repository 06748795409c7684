"""Turns a web page into Markdown. It fetches nothing."""

from pathlib import Path

from bs4 import BeautifulSoup
from markdownify import MarkdownConverter

from hivelet.documents import refusals
from hivelet.documents.decoding import decode
from hivelet.documents.types import Page, ParsedDocument


def parse(path: Path, encoding: str) -> ParsedDocument:
    # Without `huge_tree`, libxml2 silently drops the rest of a page after a very long text or attribute.
    soup = BeautifulSoup(decode(path.read_bytes(), encoding).text, "lxml", huge_tree=True)
    for element in soup(["script", "style", "template"]):
        element.decompose()
    notes = refusals.left_out(len(pictures := soup(["img", "svg"])), "picture")
    notes += refusals.left_out(len(soup(["iframe", "frame", "object", "embed"])), "embedded page")
    for picture in pictures:
        # An image's address may hold megabytes of base64, and a chat UI would load it if a model repeated it.
        label = picture.get("alt") or picture.get_text(" ", strip=True)
        picture.replace_with(f"[Picture: {label}]" if label else "")
    for link in soup.select('a[href^="data:"]'):
        link.unwrap()
    for entry in soup("input"):
        kind = str(entry.get("type", "")).lower()
        ticked = "x" if entry.has_attr("checked") else " "
        value = ticked if kind in ("checkbox", "radio") else entry.get("value")
        entry.replace_with(f"[{value}]" if value and kind not in ("hidden", "password") else "")
    for title in soup("title"):
        title.name = "p"
    for text in soup.select("td, th"):
        for each in text.find_all(string=lambda string: "|" in (string or ""), recursive=False):
            each.replace_with(each.replace("|", "\\|"))
    converter = MarkdownConverter(
        heading_style="atx", escape_asterisks=False, escape_underscores=False, table_infer_header=True, sup_symbol="^"
    )
    markdown = refusals.TextCounter().add(converter.convert_soup(soup).strip())
    return ParsedDocument("html", [Page(markdown)], notes=notes)
