"""Reads files and folders of manifests into models."""

import math
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from hivelet.base.values import Json, as_json
from hivelet.base.yaml.documents import BadManifests, Document, Location, Problem, read_documents
from hivelet.base.yaml.scalars import INT64, as_sent
from hivelet.errors import HiveletError, suggest
from hivelet.resources.base import GROUP, LABEL, SUBDOMAIN, URL, VERSION, Resource
from hivelet.resources.kinds.agent import AgentResource
from hivelet.resources.kinds.native import ConfigMap, Namespace, Native, Secret
from hivelet.resources.kinds.registry import KINDS
from hivelet.resources.kinds.tool_server import ToolServerResource
from hivelet.resources.project.files import ProjectFiles
from hivelet.resources.project.requirements import IndexLogin, packages_in
from hivelet.resources.skills.bundles import SkillBundle, from_config_map, from_folder
from hivelet.resources.spec.common import QUANTITY
from hivelet.resources.spec.packages import REQUIREMENT
from hivelet.resources.spec.tools import BUILT_IN, TOOL
from hivelet.resources.spec.topics import TOPICS

Identity = tuple[str, str, str]
"""A manifest's kind, namespace and name."""

NO_MANIFESTS = "There is no Hivelet manifest here. `hivelet init DIR` writes some."
_SUFFIXES = (".yaml", ".yml", ".json")
_OWN_PACKAGES = ("uv", "uvx", "npx", "npm", "node", "docker", "podman")
"""The commands that get no packages from a Python project's requirements."""
_NATIVE: dict[str, type[Native]] = {"ConfigMap": ConfigMap, "Secret": Secret}
_PATTERNS = {
    LABEL: "Use lower-case letters, digits and `-`, with a letter or digit at each end.",
    SUBDOMAIN: "Use lower-case letters, digits, `-` and `.`, with a letter or digit at each end.",
    QUANTITY: "Write a quantity, such as `500m` or `256Mi`.",
    REQUIREMENT: "Write one package, such as `pandas` or `humanize>=4`. An index goes under `packageIndexes`.",
    TOOL: f"Write `{'`, `'.join(BUILT_IN)}`, `SERVER/TOOL` or `SERVER/*`. A `*` can stand only at the end.",
    TOPICS: "Write a type such as `order.created`, or a pattern such as `order.*`.",
    URL: "Write an address like `http://HOST:PORT/PATH`, with no user or password in it.",
}
_FIXES = {
    "missing": "This field is required. Add it.",
    "string_type": "This must be text. Put the value in quotes.",
    "int_type": "This must be a whole number, without quotes.",
    "float_type": "This must be a number, without quotes.",
    "list_type": "This must be a list, such as `[a, b]`.",
    "dict_type": "This must be a map of `key: value` pairs.",
    "model_type": "This must be a map of `key: value` pairs.",
}


def explain(error: ErrorDetails) -> tuple[Location, str]:
    """Returns the location of a validation error and its fix. It never quotes the value, which may be a secret."""
    context = error.get("ctx", {})
    location = (*error["loc"], str(context["field"])) if error["type"] == "unknown_field" else error["loc"]
    fix = _PATTERNS.get(context.get("pattern", "")) or _FIXES.get(error["type"])
    message = fix or error["msg"].removeprefix("Value error, ")
    return location, message if message.endswith((".", "?")) else f"{message}."


def _as_in_a_cluster(document: Document, value: Json, *location: str | int) -> Json:
    """Returns the value with its numbers as kubectl would send them. It rejects a number that would be rounded."""
    if isinstance(value, dict):
        return {key: _as_in_a_cluster(document, child, *location, key) for key, child in value.items()}
    if isinstance(value, list):
        return [_as_in_a_cluster(document, child, *location, index) for index, child in enumerate(value)]
    if isinstance(value, int) and value not in INT64:
        message = "Kubernetes would round this integer, since it does not fit in 64 bits. Put it in quotes."
        raise BadManifests(document.problem(location, message))
    if isinstance(value, float) and not math.isfinite(value):
        raise BadManifests(document.problem(location, "JSON has no such number. Put it in quotes."))
    return as_sent(value) if isinstance(value, float) else value


def _parse(document: Document, model: type[Resource | Native]) -> Resource | Native:
    try:
        return model.model_validate(as_json(document.data, "The manifest"))
    except ValidationError as error:
        raise BadManifests(*(document.problem(*explain(each)) for each in error.errors())) from None
    except HiveletError as error:
        raise BadManifests(document.problem([], error.message)) from None


@dataclass
class Manifests:
    """Collects parsed manifests, each with the document that it came from."""

    resources: list[Resource] = field(default_factory=list)
    config_maps: dict[tuple[str, str], ConfigMap] = field(default_factory=dict)
    secrets: dict[tuple[str, str], Secret] = field(default_factory=dict)
    skills: dict[tuple[str, str], dict[str, SkillBundle]] = field(default_factory=dict)
    """The files of each Agent's skills, by its namespace and name, and then by the skill's id."""
    namespace_labels: dict[str, dict[str, str]] = field(default_factory=dict)
    others: list[str] = field(default_factory=list)
    """The kinds of the manifests that Hivelet neither runs nor deploys."""
    left_out: list[Problem] = field(default_factory=list)
    """What a project's `requirements.txt` or `pyproject.toml` says that Hivelet does not apply."""
    index_logins: dict[str, IndexLogin] = field(default_factory=dict)
    """The credentials in those files, for each index that no manifest gives, by its URL."""
    _documents: dict[Identity, Document] = field(default_factory=dict)

    def labels_of(self, namespace: str) -> dict[str, str]:
        """Returns the labels that a namespace would have in a cluster."""
        return {**self.namespace_labels.get(namespace, {}), "kubernetes.io/metadata.name": namespace}

    def folder_of(self, resource: Resource) -> Path:
        return self.document(resource).file.resolve().parent

    def shipped_with(self, resource: Resource, include: Sequence[str] = ()) -> ProjectFiles | None:
        """Returns the files beside the manifest, if the resource's code or its command is among them."""
        folder = self.folder_of(resource)
        if isinstance(resource, ToolServerResource):
            named = (folder / each for each in resource.spec.command or [] if not os.path.isabs(each))
            needed = any(os.path.isfile(each) and each.resolve().is_relative_to(folder) for each in named)
        else:
            needed = isinstance(resource, AgentResource) and bool(resource.spec.code and resource.spec.code.module)
        skills = [each.folder for bundles in self.skills.values() for each in bundles.values() if each.folder]
        apart = {*skills, *(each.file.resolve() for each in self._documents.values())}
        return ProjectFiles(folder, apart, include) if needed else None

    def _runs_own_python(self, owner: AgentResource | ToolServerResource) -> bool:
        if isinstance(owner, AgentResource):
            return owner.spec.code is not None
        return bool(self.shipped_with(owner)) and (owner.spec.command or [""])[0] not in _OWN_PACKAGES

    def read_packages(self, owner: AgentResource | ToolServerResource) -> None:
        """Gives code the packages of the project beside its manifest, unless that names packages or an image."""
        document, spec = self.document(owner), owner.spec
        if not self._runs_own_python(owner) or spec.image or document.data["spec"].get("requirements") is not None:
            return
        found = packages_in(self.folder_of(owner))
        self.left_out += [each for each in found.left_out if each not in self.left_out]
        if not found.requirements:
            return
        own = {each.url.rstrip("/") for each in spec.package_indexes}
        has_default = any(each.default for each in spec.package_indexes)
        more = [each for each in found.indexes if each["url"].rstrip("/") not in own]
        self.index_logins |= {url: login for url, login in found.logins.items() if url.rstrip("/") not in own}
        more = [each | {"default": each["default"] and not has_default} for each in more]
        indexes = [*(document.data["spec"].get("packageIndexes") or []), *more]
        fields = {"requirements": found.requirements, **({"packageIndexes": indexes} if indexes else {})}
        position, data = self.resources.index(owner), document.data | {"spec": document.data["spec"] | fields}
        del self.resources[position], self._documents[owner.kind, owner.namespace, owner.name]
        self._add(replace(document, data=data), owner.kind, type(owner))
        self.resources.insert(position, self.resources.pop())

    def document(self, resource: Resource) -> Document:
        return self._documents[resource.kind, resource.namespace, resource.name]

    def documents(self) -> dict[Identity, Document]:
        return dict(self._documents)

    def add(self, document: Document) -> None:
        data = document.data
        if not isinstance(data, dict):
            return
        kind, api_version = str(data.get("kind", "")), str(data.get("apiVersion", ""))
        if kind.endswith("List") and isinstance(data.get("items"), list):
            for index in range(len(data["items"])):
                self.add(document.item("items", index))
        elif api_version == "v1" and kind in _NATIVE:
            self._add(document, kind, _NATIVE[kind])
        elif api_version.startswith("hivelet") and not kind:
            raise BadManifests(document.problem([], "It has no `kind`. Check the spelling."))
        elif api_version.startswith("hivelet") or (kind in KINDS and "." not in api_version):
            if kind not in KINDS:
                raise BadManifests(document.problem(["kind"], f"Unknown kind `{kind}`. {suggest(kind, KINDS)}"))
            if api_version != f"{GROUP}/{VERSION}":
                raise BadManifests(document.problem(["apiVersion"], f"Write `apiVersion: {GROUP}/{VERSION}`."))
            self._add(document, kind, KINDS[kind])
        elif kind and api_version:
            self.others.append(kind)
            if (api_version, kind) == ("v1", "Namespace"):
                metadata = _parse(document, Namespace).metadata
                self.namespace_labels[metadata.name] = metadata.labels

    def _add(self, document: Document, kind: str, model: type[Resource | Native]) -> None:
        document = replace(document, data=_as_in_a_cluster(document, document.data))
        parsed = _parse(document, model)
        place = (parsed.metadata.namespace, parsed.metadata.name)
        if other := self._documents.get((kind, *place)):
            message = f"{kind} `{place[1]}` is also defined in {other.file}. Rename or remove one."
            raise BadManifests(document.problem(["metadata", "name"], message))
        self._documents[kind, *place] = document
        if isinstance(parsed, Resource):
            self.resources.append(parsed)
        elif isinstance(parsed, ConfigMap):
            self.config_maps[place] = parsed
        elif isinstance(parsed, Secret):
            self.secrets[place] = parsed

    def read_skills(self, agent: AgentResource) -> Iterator[Problem]:
        """Reads the files of an Agent's skills, and yields their problems.

        A skill's ConfigMap is used if it is among the manifests, and otherwise its folder. A skill that names a
        ConfigMap needs neither, because the ConfigMap may be in the cluster.
        """
        document = self.document(agent)
        beside = (document.file.resolve() if document.file.is_symlink() else document.file).parent
        for index, skill in enumerate(agent.spec.skills):
            config_map = self.config_maps.get((agent.namespace, skill.config_map or ""))
            try:
                if config_map:
                    bundle = from_config_map(config_map.metadata.name, config_map.content())
                elif skill.folder and (not skill.config_map or os.path.isdir(beside / skill.folder)):
                    bundle = from_folder(beside / skill.folder)
                else:
                    continue
                self.skills.setdefault((agent.namespace, agent.name), {})[skill.id] = bundle
            except BadManifests as error:
                yield from error.problems
            except HiveletError as error:
                yield document.problem(
                    ("spec", "skills", index, "configMap" if config_map else "folder"), error.message
                )


def _files(paths: Iterable[Path]) -> Iterator[Path]:
    """Yields the manifest files. As with `kubectl apply -f`, a folder means only the files directly in it."""
    for path in paths:
        if path.is_dir():
            found = (file for file in path.iterdir() if file.suffix.lower() in _SUFFIXES and file.is_file())
            yield from sorted(file for file in found if not file.name.startswith("."))
        else:
            yield path


def load(paths: list[Path]) -> Manifests:
    """Reads Hivelet's kinds, ConfigMaps, Secrets and skills, and skips all other kinds. Raises `BadManifests`."""
    manifests = Manifests()
    problems: list[Problem] = []
    for file in {file.resolve(): file for file in _files(paths)}.values():
        try:
            documents = read_documents(file, manifest=True)
        except BadManifests as error:
            problems += error.problems
            continue
        for document in documents:
            try:
                manifests.add(document)
            except BadManifests as error:
                problems += error.problems
    for agent in [each for each in manifests.resources if isinstance(each, AgentResource)]:
        problems += [problem for problem in manifests.read_skills(agent) if problem not in problems]
    for owner in [each for each in manifests.resources if isinstance(each, AgentResource | ToolServerResource)]:
        try:
            manifests.read_packages(owner)
        except BadManifests as error:
            problems += [problem for problem in error.problems if problem not in problems]
    if not problems and not manifests.resources:
        problems = [Problem(path, None, "", NO_MANIFESTS) for path in paths]
    if problems:
        raise BadManifests(*problems)
    return manifests
