"""Changes values in a YAML file that people edit too, and keeps their comments and their order of keys."""

from collections.abc import Mapping
from io import StringIO

from ruamel.yaml import YAML

from hivelet.base.values import Json


def with_values(content: bytes, values: Mapping[tuple[str, ...], Json]) -> str:
    """Returns a valid file of one document with each value set at its path of keys."""
    editor, written = YAML(), StringIO()
    editor.preserve_quotes, editor.width = True, 120
    documents = list(editor.load_all(content))
    for (*parents, key), value in values.items():
        node = next(filter(None, documents))
        for parent in parents:
            if not node.get(parent):
                node[parent] = {}
            node = node[parent]
        node[key] = value
    editor.dump_all(documents, written)
    return written.getvalue()
