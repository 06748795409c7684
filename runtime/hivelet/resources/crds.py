"""Generates the CustomResourceDefinitions from the models."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import core_schema

from hivelet.resources.base import GROUP, LABEL, VERSION, Column, LabelMetadata, Model, Resource

Schema = dict[str, Any]
RULES = "x-kubernetes-validations"
OPEN = "x-kubernetes-preserve-unknown-fields"


class _WithRules(GenerateJsonSchema):
    def model_schema(self, schema: core_schema.ModelSchema) -> Schema:
        rendered = super().model_schema(schema)
        if issubclass(model := schema["cls"], Model) and model.checks:
            rendered[RULES] = [{"rule": rule.cel, "message": rule.message} for rule in model.checks]
        return rendered


def _structural(node: Schema, definitions: Schema) -> Schema:
    """Converts a JSON Schema into a structural schema.

    Kubernetes accepts no `$ref`, no union with null, and no node without a type.
    """
    node = dict(node)
    if "anyOf" in node:
        (inner,) = (option for option in node.pop("anyOf") if option != {"type": "null"})
        return _structural({**inner, **node}, definitions)
    if "$ref" in node:
        inner = definitions[node.pop("$ref").rpartition("/")[2]]
        if rules := inner.get(RULES, []) + node.get(RULES, []):
            node[RULES] = rules
        if "default" in node and node["default"] is not None:
            node["default"] = {}
        return _structural({**inner, **node}, definitions)
    node.pop("title", None)
    if node.get("default", "") in (None, ""):
        node.pop("default", None)
    if "const" in node:
        node["enum"] = [node.pop("const")]
    if "exclusiveMinimum" in node:
        node |= {"minimum": node["exclusiveMinimum"], "exclusiveMinimum": True}
    extra = node.pop("additionalProperties", False)
    if isinstance(extra, dict):
        node["additionalProperties"] = _structural(extra, definitions)
    elif extra or not ("type" in node or "x-kubernetes-int-or-string" in node):
        node[OPEN] = True
    if "items" in node:
        node["items"] = _structural(node["items"], definitions)
    if "properties" in node:
        node["properties"] = {key: _structural(child, definitions) for key, child in node["properties"].items()}
    return node


def _schema(model: type[Model]) -> Schema:
    rendered = model.model_json_schema(schema_generator=_WithRules)
    definitions = rendered.pop("$defs")
    # The API server owns these fields' schemas.
    for field in ("apiVersion", "kind", "metadata"):
        if rendered["properties"].pop(field, None):
            rendered["required"].remove(field)
    return _structural(rendered, definitions)


def schema(kind: type[Resource]) -> Schema:
    """Returns the OpenAPI schema of a kind, as it appears in the kind's CRD."""
    root = _schema(kind)
    metadata: Schema = {"type": "object"}
    if kind.model_fields["metadata"].annotation is LabelMetadata:
        metadata["properties"] = {"name": {"type": "string", "maxLength": 63, "pattern": LABEL}}
    root["properties"] = {
        "apiVersion": {"type": "string"},
        "kind": {"type": "string"},
        "metadata": metadata,
        "spec": root["properties"]["spec"],
        # Without a default status, Flux and Helm would consider a new object healthy.
        "status": {
            **_schema(kind.status_model),
            "description": "The state of the resource, as the operator last observed it.",
            "default": {"observedGeneration": -1},
        },
    }
    return {key: value for key, value in root.items() if value}


def crd(kind: type[Resource]) -> Schema:
    columns = (*kind.columns, Column("Age", ".metadata.creationTimestamp", "date"))
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{kind.plural}.{GROUP}", "annotations": {"helm.sh/resource-policy": "keep"}},
        "spec": {
            "group": GROUP,
            "scope": "Namespaced",
            "names": {
                "kind": kind.kind_name(),
                "plural": kind.plural,
                "singular": kind.kind_name().lower(),
                "categories": ["hivelet"],
            },
            "versions": [
                {
                    "name": VERSION,
                    "served": True,
                    "storage": True,
                    "subresources": {"status": {}},
                    "additionalPrinterColumns": [
                        {"name": column.name, "type": column.type, "jsonPath": column.path} for column in columns
                    ],
                    "schema": {"openAPIV3Schema": schema(kind)},
                }
            ],
        },
    }
