"""Reads YAML documents, and keeps their line numbers for error messages."""

import json
import re
import sys
from base64 import b64decode
from collections.abc import Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import cache, reduce
from io import BytesIO
from operator import getitem
from pathlib import Path
from typing import Any

import yaml

from hivelet import limits
from hivelet.base.yaml.scalars import Scalar, as_key, meaning

Location = Sequence[str | int]
STDIN = Path("-")
_MOST_NODES = 500_000
_TAG = "tag:yaml.org,2002:"
_UNQUOTED = "unquoted"
_TYPES = {f"{_TAG}bool": bool, f"{_TAG}int": int, f"{_TAG}float": float, f"{_TAG}null": type(None)}


@dataclass(frozen=True)
class Problem:
    """Describes a mistake in a file, with its line and its field."""

    file: Path
    line: int | None
    field: str
    message: str

    def __str__(self) -> str:
        file = "stdin" if self.file == STDIN else str(self.file)
        place = f"{file}:{self.line}" if self.line else file
        return ": ".join(part for part in (place, self.field, self.message) if part)


class BadManifests(Exception):
    """Raised when files have one or more problems."""

    def __init__(self, *problems: Problem) -> None:
        super().__init__("\n".join(map(str, problems)))
        self.problems = problems


class _YamlLoader(yaml.CSafeLoader):
    """Produces YAML nodes, and leaves the type of an unquoted scalar undecided."""

    def resolve(self, kind: type[yaml.Node], value: str, implicit: tuple[bool, bool]) -> str:
        if kind is yaml.ScalarNode:
            return _UNQUOTED if implicit[0] else f"{_TAG}str"
        return f"{_TAG}map" if kind is yaml.MappingNode else f"{_TAG}seq"


@dataclass(frozen=True)
class Document:
    """Holds one YAML document, both as data and as nodes with line numbers."""

    file: Path
    node: yaml.Node
    data: Any

    def _find(self, location: Location) -> tuple[yaml.Node, int]:
        """Returns the deepest node that exists on the path to `location`, and the number of the line that names it."""
        node, line = self.node, self.node.start_mark.line
        for part in location:
            found = [(name, child) for step, name, child in _children(node) if str(step) == str(part)]
            if not found:
                break
            name, node = found[-1]
            line = name.start_mark.line
        return node, line + 1

    def problem(self, location: Location, message: str, lines_down: int = 0) -> Problem:
        """Returns a problem at the line of `location`, or `lines_down` lines below that."""
        return Problem(self.file, self._find(location)[1] + lines_down, dotted(location), message)

    def item(self, *location: str | int) -> "Document":
        """Returns the part at `location` as a document of its own."""
        return Document(self.file, self._find(location)[0], reduce(getitem, location, self.data))


def dotted(location: Location) -> str:
    """Formats a location as a field path, such as `spec.env[0].name`."""
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in location).lstrip(".")


def _children(node: yaml.Node) -> Iterator[tuple[str | int, yaml.Node, yaml.Node]]:
    if isinstance(node, yaml.MappingNode):
        yield from ((str(key.value), key, value) for key, value in node.value)
    elif isinstance(node, yaml.SequenceNode):
        yield from ((index, item, item) for index, item in enumerate(node.value))


def _bad(file: Path, node: yaml.Node, message: str) -> BadManifests:
    return BadManifests(Problem(file, node.start_mark.line + 1, "", message))


def _scalar(file: Path, node: yaml.Node, manifest: bool) -> Scalar:
    if node.tag in (f"{_TAG}str", f"{_TAG}timestamp"):
        return str(node.value)
    if node.tag == f"{_TAG}binary":
        with suppress(ValueError):
            return b64decode(node.value.replace("\n", ""), validate=True).decode()
    value = meaning(node.value)
    if node.tag == _UNQUOTED:
        return value if manifest or node.value not in ("y", "Y", "n", "N") else str(node.value)
    if node.tag == f"{_TAG}float" and type(value) is int and float(value) == value:
        return float(value)
    if type(value) is not _TYPES.get(node.tag):
        raise _bad(file, node, "A value does not fit its YAML tag. Remove the tag, and quote the value if it is text.")
    return value


def _merges(key: yaml.Node) -> bool:
    return key.value == "<<" and key.tag in (_UNQUOTED, f"{_TAG}merge")


def _text_key(file: Path, key: yaml.Node, manifest: bool) -> yaml.Node:
    if _merges(key):
        return key
    text = None
    if isinstance(key, yaml.ScalarNode):
        text = as_key(_scalar(file, key, manifest)) if manifest else key.value
    if text is None:
        raise _bad(file, key, "This key is not text. Put it in quotes.")
    return yaml.ScalarNode(f"{_TAG}str", text, key.start_mark, key.end_mark)


def _value(file: Path, node: yaml.Node, manifest: bool) -> Any:
    if isinstance(node, yaml.ScalarNode):
        return _scalar(file, node, manifest)
    if node.tag not in (f"{_TAG}map", f"{_TAG}seq"):
        raise _bad(file, node, f"The YAML tag `{node.tag}` is not known. Remove it.")
    if isinstance(node, yaml.SequenceNode):
        return [_value(file, item, manifest) for item in node.value]
    found: dict[str, Any] = {}
    for key, child in node.value:
        value = _value(file, child, manifest)
        if not _merges(key):
            found[key.value] = value
            continue
        # A merge overwrites the keys above it. That is against YAML's own rule, but it is what kubectl does.
        for each in reversed(value) if isinstance(value, list) else [value]:
            if not isinstance(each, dict):
                raise _bad(file, key, "`<<` merges a map, or a list of maps. Give it one.")
            found |= each
    return found


def _check_shape(file: Path, root: yaml.Node, manifest: bool) -> None:
    """Converts each key to text, and refuses what YAML would silently accept: a repeated key, or endless aliases."""
    stack: list[tuple[yaml.Node, tuple[str | int, ...]]] = [(root, ())]
    for _ in range(_MOST_NODES):
        if not stack:
            return
        node, location = stack.pop()
        if len(location) > limits.VALUE_NESTING:
            break
        if isinstance(node, yaml.MappingNode):
            node.value = [(_text_key(file, key, manifest), child) for key, child in node.value]
        seen: dict[str | int, int] = {}
        for step, name, child in _children(node):
            line = name.start_mark.line + 1
            if step in seen and step != "<<":
                message = f"Duplicate key: it is also on line {seen[step]}. Keep one of them."
                raise BadManifests(Problem(file, line, dotted((*location, step)), message))
            seen[step] = line
            stack.append((child, (*location, step)))
    raise _bad(file, root, "The document is too deep or too large.")


@cache
def _piped() -> bytes:
    return sys.stdin.buffer.read(limits.MANIFEST_BYTES + 1)


def read_documents(file: Path, *, manifest: bool = False) -> list[Document]:
    """Reads the documents in a file. The path `-` means standard input."""
    try:
        with nullcontext(BytesIO(_piped())) if file == STDIN else file.open("rb") as stream:
            content = stream.read(limits.MANIFEST_BYTES + 1)
    except OSError as error:
        raise BadManifests(Problem(file, None, "", f"{error.strerror}. Check the path.")) from None
    return parse_documents(file, content, manifest=manifest)


def _as_yaml(content: bytes) -> tuple[bytes, list[Any]]:
    """Returns content that YAML can parse and, if the content is JSON, a list with its value.

    JSON is valid YAML, except for escaped surrogate pairs and numbers such as 1e3. So the value comes from `json`.
    """
    with suppress(ValueError, RecursionError):
        value = json.loads(content)
        text = content.decode(json.detect_encoding(content))
        return re.sub(r"(?i)\\ud(?=[89a-f])", r"\\u4", text).replace("\t", " ").encode(), [value]
    return content, []


def parse_documents(file: Path, content: bytes, *, manifest: bool = False) -> list[Document]:
    """Parses the documents in a file's content, or raises `BadManifests`.

    A manifest is read as kubectl reads it. In any other file, keys stay as written, and `y` and `n` are text.
    """
    if len(content) > limits.MANIFEST_BYTES:
        fix = "Split it, or move it out of the folder." if manifest else "Split it, or send large data with `--file`."
        message = f"The file is over {limits.mib(limits.MANIFEST_BYTES)}. {fix}"
        raise BadManifests(Problem(file, None, "", message))
    try:
        documents = []
        content, values = _as_yaml(content)
        for node in yaml.compose_all(content, _YamlLoader):
            _check_shape(file, node, manifest)
            documents.append(Document(file, node, values[0] if values else _value(file, node, manifest)))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        lines = content.decode(json.detect_encoding(content), errors="replace").split("\n")
        message = f"Not valid YAML: {error.problem}. Check the indentation, the quotes and the brackets."
        if str(error.problem).startswith("mapping values are not allowed"):
            message = f"Not valid YAML: {error.problem}. Check the indentation, and quote a text that has `: ` in it."
        if line and re.match(r"[ -]*\t", "".join(lines[line - 1 : line])):
            message = "Not valid YAML: this line is indented with a tab. Use spaces."
        raise BadManifests(Problem(file, line, "", message)) from None
    except yaml.reader.ReaderError as error:
        line = content.count(b"\n", 0, error.position) + 1
        raise BadManifests(Problem(file, line, "", f"Not text: {error.reason}. Save the file as UTF-8.")) from None
    return documents


def read_value(file: Path) -> Any:
    """Returns the data of a JSON or YAML file, which must have exactly one document."""
    documents = [each for each in read_documents(file) if each.data is not None]
    if len(documents) != 1:
        raise BadManifests(Problem(file, None, "", f"It has {len(documents)} documents. Give it exactly one."))
    return documents[0].data
