"""All that a release promises to keep, one line for each name. Running this module rewrites the snapshots."""

import ast
import dataclasses
import dis
import inspect
import json
import re
import typing
from importlib import import_module

import typer
from pydantic import BaseModel

from hivelet import Context
from hivelet.cli.app import app
from hivelet.cli.exit_codes import Exit
from hivelet.errors import Reason
from hivelet.gateway.app.gateway import Gateway
from hivelet.gateway.app.routes import applications
from hivelet.gateway.core.engine import Engine, EngineConfig
from hivelet.resources.crds import schema
from hivelet.resources.kinds.registry import KINDS
from tests.support.manifests import ROOT

SNAPSHOTS = ROOT / "tests/data/surface"
PACKAGES = ("hivelet", "hivelet.capabilities", "hivelet.patterns", "hivelet.testing")
_CALLED = ("__call__", "__aenter__", "__enter__", "__getitem__")
# For the operator, the console and the command line of the same version.
_SAME_VERSION = ("/api/", "/internal/", "/login", "/models/", "/usage", "/auth/status", "/auth/log")
_BOUNDS = "type enum const pattern minimum maximum minLength maxLength minItems maxItems default $ref".split()


def _is_ours(thing):
    return (getattr(thing, "__module__", None) or "").startswith("hivelet")


def _signature(function):
    """Without annotations, whose spelling depends on Python's version."""
    if isinstance(function, type) and issubclass(function, BaseModel):
        function.model_rebuild()  # A model that is built on first use has no signature until then.
    whole = inspect.signature(function)
    bare = [each.replace(annotation=each.empty) for name, each in whole.parameters.items() if name != "self"]
    text = str(whole.replace(parameters=bare, return_annotation=whole.empty))
    return re.sub(r"<[^<>]* at 0x\w+>", "...", text) + (" async" if inspect.iscoroutinefunction(function) else "")


def _classes_in(annotation):
    if isinstance(annotation, type) and _is_ours(annotation):
        yield annotation
    for inner in typing.get_args(annotation):
        yield from _classes_in(inner)


def _members(cls, listed):
    """Each one's name, its form, and the annotation of what it gives. Not those of a base that is `listed`."""
    if issubclass(cls, BaseModel):
        yield from ((name, "", field.annotation) for name, field in cls.model_fields.items())
    elif dataclasses.is_dataclass(cls):
        yield from ((field.name, "", field.type) for field in dataclasses.fields(cls))
    bases = [base for base in reversed(cls.__mro__) if _is_ours(base) and (base is cls or base not in listed)]
    own = {name: each for base in bases for name, each in vars(base).items()}
    if "__init__" in own:
        yield from ((each.argval, "", None) for each in dis.Bytecode(own["__init__"]) if each.opname == "STORE_ATTR")
    for name, member in own.items():
        if isinstance(member, property):
            yield name, "", member.fget.__annotations__.get("return")
        elif inspect.isfunction(member) or isinstance(member, classmethod | staticmethod):
            yield name, _signature(getattr(cls, name)), getattr(cls, name).__annotations__.get("return")


def python():
    classes = {}
    for package in map(import_module, PACKAGES):
        for name in package.__all__:
            thing = getattr(package, name)
            path, bases = f"{package.__name__}.{name}", getattr(thing, "__mro__", ())
            # Only the runtime makes a context.
            yield path if Context in bases else path + _signature(thing)
            yield from (f"{path} is {classes[base]}" for base in bases if base in classes)
            if bases:
                classes[thing] = path
    # A class that a public one hands out is public in its members, and not by its name.
    for cls in (waiting := list(classes)):
        for name, form, gives in _members(cls, classes):
            if not name.startswith(("_", "model_post")) or name in _CALLED:
                yield f"{classes[cls]}.{name}{form}"
                for reached in _classes_in(gives):
                    if reached not in classes:
                        classes[reached] = f"<{classes[cls].removeprefix('hivelet.').strip('<>')}.{name}>"
                        waiting.append(reached)
    yield from (f"reason {each}" for each in Reason)
    yield from _integrations()


def _integrations():
    """Reads each `durable` from its source, because importing a framework takes seconds and changes that framework."""
    root = ROOT / "runtime/hivelet/integrations"
    for path in (*root.glob("*.py"), *root.glob("*/__init__.py")):
        for node in ast.parse(path.read_text()).body:
            if getattr(node, "name", None) == "durable":
                for argument in (each for each in ast.walk(node.args) if isinstance(each, ast.arg)):
                    argument.annotation = None
                module = path.relative_to(root).parts[0].removesuffix(".py")
                yield f"hivelet.integrations.{module}.durable({ast.unparse(node.args)})"


def _fields(node, path, required=False):
    bounds = [f"{name}={json.dumps(node[name])}" for name in _BOUNDS if name in node]
    rules = [f"rule={json.dumps(each['rule'])}" for each in node.get("x-kubernetes-validations", [])]
    yield " ".join([path, *["required"] * required, *bounds, *rules]).replace("#/$defs/", "")
    for name, inner in node.get("properties", {}).items():
        yield from _fields(inner, f"{path}.{name}", name in node.get("required", []))
    for key, mark in (("items", "[]"), ("additionalProperties", ".*")):
        if isinstance(node.get(key), dict):
            yield from _fields(node[key], path + mark)
    for option in node.get("anyOf", []) + node.get("oneOf", []):
        yield from _fields(option, f"{path}|") if option != {"type": "null"} else ()
    for name, inner in {**node.get("$defs", {}), **node.get("definitions", {})}.items():
        yield from _fields(inner, name)


def kinds():
    for name, kind in KINDS.items():
        yield from _fields(schema(kind), name)


def values():
    yield from _fields(json.loads((ROOT / "charts/hivelet/values.schema.json").read_text()), "values")


def routes():
    engine = Engine(EngineConfig("unix:///never/used"))
    for route in applications(Gateway(engine, None, None, None), None, "", sso=object(), in_cluster=True)[0].routes:
        methods = getattr(route, "methods", None) or {type(route).__name__}
        if not route.path.startswith(_SAME_VERSION):
            yield from (f"{route.path} {method}" for method in methods - {"HEAD"})


def _flags(command, path):
    yield path
    for position, each in enumerate(each for each in command.params if each.param_type_name == "argument"):
        yield f"{path} argument {position} {each.metavar}{' required' * each.required}"
    for each in (each for each in command.params if each.param_type_name == "option"):
        choices = "|".join(name for name in typing.get_args(each.type_descriptor.annotation) if isinstance(name, str))
        about = [choices, each.multiple and "many", each.required and "required", each.envvar]
        about.append(each.default not in (None, False, ()) and f"default={each.default}")
        yield " ".join([path, *each.opts, *each.secondary_opts, *filter(None, about)])
    for name, inner in getattr(command, "commands", {}).items():
        yield from _flags(inner, f"{path} {name}")


def flags():
    yield from _flags(typer.main.get_command(app), "hivelet")
    yield from (f"exit {each.value} {each.name}" for each in Exit)


PARTS = {part.__name__: part for part in (python, kinds, values, routes, flags)}

if __name__ == "__main__":
    SNAPSHOTS.mkdir(exist_ok=True)
    for name, part in PARTS.items():
        (SNAPSHOTS / f"{name}.txt").write_text("".join(f"{line}\n" for line in sorted(set(part()))))
