"""One JSON Schema for every kind, for editors."""

from hivelet.resources.base import GROUP, VERSION
from hivelet.resources.crds import OPEN, Schema, schema
from hivelet.resources.kinds.registry import KINDS


def _plain(node: Schema) -> Schema:
    """Kubernetes's dialect as draft 7, in which an unknown key is an error only if the schema says so."""
    plain = {key: value for key, value in node.items() if not key.startswith("x-kubernetes")}
    if plain.pop("exclusiveMinimum", None):
        plain["exclusiveMinimum"] = plain.pop("minimum")
    for key in plain.keys() & {"items", "additionalProperties"}:
        plain[key] = _plain(plain[key])
    if "properties" in node:
        plain["properties"] = {key: _plain(child) for key, child in node["properties"].items()}
        plain["additionalProperties"] = bool(node.get(OPEN))
    return plain


def editor_schema() -> Schema:
    """It says nothing of other kinds, which may be in the same file."""
    branches = []
    for name, kind in KINDS.items():
        own = _plain(schema(kind))
        metadata = {**own["properties"]["metadata"], "required": ["name"], "additionalProperties": True}
        own["properties"] |= {"metadata": metadata, "status": {"type": "object"}}
        branches.append({"if": {"properties": {"kind": {"const": name}}, "required": ["kind"]}, "then": own})
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "Hivelet manifests",
        "if": {
            "type": "object",
            "properties": {"apiVersion": {"const": f"{GROUP}/{VERSION}"}},
            "required": ["apiVersion"],
        },
        "then": {"properties": {"kind": {"enum": list(KINDS)}}, "required": ["kind", "metadata"], "allOf": branches},
    }
