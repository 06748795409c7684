"""Parses Markdown into a tree of plain values, from which the console builds its nodes without ever parsing HTML."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

Node = str | list[Any]
"""A text, or a list of a tag, its attributes and its children."""
_ATTRIBUTES = ("href", "src", "title", "start", "style")


@cache
def _parser() -> MarkdownIt:
    # Raw HTML stays text, and a line break is kept, as it is in a chat.
    return MarkdownIt("js-default", {"html": False})


def _nodes(parent: SyntaxTreeNode) -> Iterator[Node]:
    for node in parent.children:
        if node.type in ("text", "text_special"):
            yield node.content
        elif node.type == "inline" or node.hidden:
            yield from _nodes(node)
        elif node.type in ("fence", "code_block"):
            yield ["pre", {"language": "".join(node.info.split()[:1])}, node.content]
        elif node.type == "code_inline":
            yield ["code", {}, node.content]
        else:
            yield [node.tag, {name: node.attrs[name] for name in _ATTRIBUTES if name in node.attrs}, *_nodes(node)]


def trees(texts: list[str]) -> list[list[tuple[int, Node]]]:
    """Returns the blocks of each text, each with the number of its first line."""
    roots = (SyntaxTreeNode(_parser().parse(text)) for text in texts)
    return [list(zip(((each.map or (0,))[0] for each in root.children), _nodes(root), strict=True)) for root in roots]
