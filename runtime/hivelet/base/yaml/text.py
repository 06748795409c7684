"""Writes YAML that people can read in any language, and that kubectl reads back as the same value."""

from typing import Any

import yaml

from hivelet.base.json.text import ESCAPED, escaped
from hivelet.base.values import Json
from hivelet.base.yaml.scalars import meaning


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _represent(dumper: _Dumper, text: str) -> yaml.ScalarNode:
    """Picks a string's style. PyYAML itself adds quotes wherever YAML 1.1 needs them.

    Text of several lines is written as a block, so that its diffs are readable.
    """
    style = '"' if ESCAPED.search(text) else "|" if "\n" in text else None if isinstance(meaning(text), str) else "'"
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _represent)


def yaml_text(value: Json, width: int = 80) -> str:
    return escaped(yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=width))
