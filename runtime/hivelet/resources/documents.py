"""YAML documents that remember their lines."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any

import yaml

from hivelet import limits

Location = Sequence[str | int]
_MOST_NODES = 500_000


@dataclass(frozen=True)
class Problem:
    file: Path
    line: int | None
    field: str
    message: str

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.line else str(self.file)
        return ": ".join(part for part in (place, self.field, self.message) if part)


class BadManifests(Exception):
    def __init__(self, *problems: Problem) -> None:
        super().__init__("\n".join(map(str, problems)))
        self.problems = problems


class _Loader(yaml.CSafeLoader):
    """As for kubectl, a date is text."""


for _tag in ("timestamp", "value"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda loader, node: node.value)


@dataclass(frozen=True)
class Document:
    file: Path
    node: yaml.Node
    data: Any

    def _find(self, location: Location) -> tuple[yaml.Node, int]:
        """The deepest node on the way to `location`, and the line that names it."""
        node, line = self.node, self.node.start_mark.line
        for part in location:
            found = [(name, child) for step, name, child in _children(node) if str(step) == str(part)]
            if not found:
                break
            name, node = found[-1]
            line = name.start_mark.line
        return node, line + 1

    def problem(self, location: Location, message: str, lines_down: int = 0) -> Problem:
        return Problem(self.file, self._find(location)[1] + lines_down, dotted(location), message)

    def item(self, *location: str | int) -> "Document":
        return Document(self.file, self._find(location)[0], reduce(getitem, location, self.data))


def dotted(location: Location) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in location).lstrip(".")


def _children(node: yaml.Node) -> Iterator[tuple[str | int, yaml.Node, yaml.Node]]:
    if isinstance(node, yaml.MappingNode):
        yield from ((str(key.value), key, value) for key, value in node.value)
    elif isinstance(node, yaml.SequenceNode):
        yield from ((index, item, item) for index, item in enumerate(node.value))


def _check_shape(file: Path, root: yaml.Node) -> None:
    """Refuses what YAML would take in silence: a repeated key, or aliases that expand without end."""
    stack: list[tuple[yaml.Node, tuple[str | int, ...]]] = [(root, ())]
    for _ in range(_MOST_NODES):
        if not stack:
            return
        node, location = stack.pop()
        if len(location) > limits.VALUE_NESTING:
            break
        seen: dict[str | int, int] = {}
        for step, name, child in _children(node):
            line = name.start_mark.line + 1
            if step in seen and step != "<<":
                message = f"Duplicate key: it is also on line {seen[step]}. Keep one of them."
                raise BadManifests(Problem(file, line, dotted((*location, step)), message))
            seen[step] = line
            stack.append((child, (*location, step)))
    raise BadManifests(Problem(file, root.start_mark.line + 1, "", "The document is too deep or too large."))


def read_documents(file: Path) -> list[Document]:
    try:
        with file.open("rb") as stream:
            content = stream.read(limits.MANIFEST_BYTES + 1)
    except OSError as error:
        raise BadManifests(Problem(file, None, "", f"{error.strerror}. Check the path.")) from None
    if len(content) > limits.MANIFEST_BYTES:
        message = f"The file is over {limits.mib(limits.MANIFEST_BYTES)}. Split it, or move it out of the folder."
        raise BadManifests(Problem(file, None, "", message))
    try:
        documents = []
        for node in yaml.compose_all(content, _Loader):
            _check_shape(file, node)
            documents.append(Document(file, node, _Loader("").construct_document(node)))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        message = f"Not valid YAML: {error.problem}. Check the quotes and brackets, and indent with spaces, not tabs."
        raise BadManifests(Problem(file, line, "", message)) from None
    except yaml.reader.ReaderError as error:
        line = content.count(b"\n", 0, error.position) + 1
        raise BadManifests(Problem(file, line, "", f"Not text: {error.reason}. Save the file as UTF-8.")) from None
    except ValueError:
        raise BadManifests(Problem(file, None, "", "A value does not fit its YAML tag. Quote it.")) from None
    return documents
