"""Generates one JSON Schema that lets an editor check manifests of every kind."""

from hivelet.resources.base import GROUP, VERSION
from hivelet.resources.crds import OPEN, Schema, schema
from hivelet.resources.kinds.registry import KINDS


def _to_draft7(node: Schema) -> Schema:
    """Converts a Kubernetes schema to JSON Schema draft 7, where unknown keys must be forbidden explicitly."""
    plain = {key: value for key, value in node.items() if not key.startswith("x-kubernetes")}
    if plain.pop("exclusiveMinimum", None):
        plain["exclusiveMinimum"] = plain.pop("minimum")
    for key in plain.keys() & {"items", "additionalProperties"}:
        plain[key] = _to_draft7(plain[key])
    if "properties" in node:
        plain["properties"] = {key: _to_draft7(child) for key, child in node["properties"].items()}
        plain["additionalProperties"] = bool(node.get(OPEN))
    return plain


def editor_schema() -> Schema:
    """Returns the schema for editors. It accepts any manifest that is not Hivelet's, since one file may mix kinds."""
    branches = []
    for name, kind in KINDS.items():
        own = _to_draft7(schema(kind))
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
