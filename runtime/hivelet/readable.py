"""JSON and YAML that people can read in any language, and that kubectl reads back as the same value."""

import json
import re
from collections.abc import Callable
from typing import Any

import yaml

from hivelet.values import Json
from hivelet.yaml_scalars import meaning

# These could redraw a terminal, or YAML takes them for line breaks, or UTF-8 has no bytes for them.
_ESCAPED = re.compile(r"[\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufeff\ufffe\uffff]")


def _escaped(text: str) -> str:
    return _ESCAPED.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def json_text(value: object, indent: int | None = None, default: Callable[[Any], Json] | None = None) -> str:
    return _escaped(json.dumps(value, ensure_ascii=False, indent=indent, default=default))


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _represent(dumper: _Dumper, text: str) -> yaml.ScalarNode:
    """PyYAML adds quotes wherever YAML 1.1 needs them. Text of several lines stays readable, so that a diff is."""
    style = '"' if _ESCAPED.search(text) else "|" if "\n" in text else None if isinstance(meaning(text), str) else "'"
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _represent)


def yaml_text(value: Json, width: int = 80) -> str:
    return _escaped(yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=width))
