"""Writes what follows from the models: the CRDs, in the chart too, the editors' schema, and the field reference."""

import json
from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel

from hivelet.base.yaml.text import yaml_text
from hivelet.guardian.facts import Facts
from hivelet.resources.crds import RULES, Schema, crd, schema
from hivelet.resources.editors import editor_schema
from hivelet.resources.kinds.registry import KINDS

ROOT = Path(__file__).parent.parent
NOTICE = "Generated from runtime/hivelet/resources by `make generate`. Do not edit."


def by_dimension(node: Schema) -> bool:
    return "codeGeneration" in node.get("properties", {})


def type_of(node: Schema) -> str:
    if by_dimension(node):
        return "number by [dimension](../concepts/model-selection.md#dimensions)"
    if "items" in node:
        return f"list of {type_of(node['items'])}"
    if "enum" in node:
        return " or ".join(f"`{value}`" for value in node["enum"])
    return "map" if "additionalProperties" in node else str(node.get("type", "any"))


def rows(node: Schema, prefix: str) -> Iterator[str]:
    for name, field in node.get("properties", {}).items():
        default = f"`{json.dumps(field['default'])}`" if field.get("default") not in (None, {}, []) else ""
        needed = "required" if name in node.get("required", []) else default
        inner = field.get("items", field)
        rules = [rule["message"] for rule in inner.get(RULES, []) if rule["message"].startswith(("Give", "Say"))]
        yield f"| `{prefix}{name}` | {type_of(field)} | {needed} | {' '.join([field['description'], *rules])} |"
        if not by_dimension(inner):
            yield from rows(inner, f"{prefix}{name}{'[]' if 'items' in field else ''}.")


def variables(model: type[BaseModel], prefix: str) -> Iterator[str]:
    described = model.model_json_schema()["properties"]
    for field in model.model_fields.values():
        if isinstance(field.default, BaseModel):
            yield from variables(type(field.default), f"{field.alias}.")
        else:
            kind = "string" if "enum" in (node := described[field.alias]) else type_of(node)
            yield f"| `{prefix}{field.alias}` | {kind} | {field.description} |"


def reference() -> str:
    lines = [f"<!-- {NOTICE} -->", "# Field reference", "", "Every kind is namespaced, in `hivelet.dev/v1alpha1`."]
    for name, kind in KINDS.items():
        root = schema(kind)
        root["properties"] = {key: root["properties"][key] for key in ("spec", "status")}
        lines += [
            "",
            f"## {name}",
            "",
            root["description"],
            "",
            "| Field | Type | Default | Meaning |",
            "|---|---|---|---|",
        ]
        lines += [row for row in rows(root, "") if not row.startswith("| `status.conditions[]")]
    lines += ["", "## What a rule sees", "", "| Variable | Type | Meaning |", "|---|---|---|", *variables(Facts, "")]
    return "\n".join(lines) + "\n"


def generated() -> dict[Path, str]:
    files = {
        ROOT / "docs/reference/fields.md": reference(),
        ROOT / "schemas/manifest.json": json.dumps(editor_schema()) + "\n",
    }
    for kind in KINDS.values():
        text = f"# {NOTICE}\n{yaml_text(crd(kind), width=110)}"
        for folder in ("crds", "charts/hivelet/definitions"):
            files[ROOT / folder / f"{kind.plural}.yaml"] = text
    return files


if __name__ == "__main__":
    for path, content in generated().items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(content)
