"""Turns a folder into self-contained manifests, by packing each agent's code and skills into ConfigMaps."""

import copy
import hashlib
from base64 import b64encode
from collections.abc import Callable, Sequence
from fnmatch import fnmatch
from pathlib import Path

from hivelet import limits
from hivelet.base.folders import walk
from hivelet.base.yaml.documents import BadManifests, Document, Problem
from hivelet.errors import HiveletError, Reason
from hivelet.k8s.kube import Manifest, manifest
from hivelet.resources.base import GROUP
from hivelet.resources.kinds.agent import AgentResource
from hivelet.resources.manifests import Manifests
from hivelet.resources.skills.archives import SKILL_ARCHIVE, zipped
from hivelet.resources.spec.common import CODE_ARCHIVE

CODE_OF = f"{GROUP}/code-of"
# Resources are applied after what they depend on: an agent after its code and rules, a swarm after its members, and a
# Run last.
_ORDER = ("Secret", "ConfigMap", "GuardianPolicy", "CapabilityProfile", "Agent", "Swarm", "Run")
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_NOT_DATA = (".yaml", ".yml", ".md")
_UNPACKED_BYTES = 32 * limits.MIB


def _bare(document: Document) -> Manifest:
    """Returns the manifest without the fields that a cluster added, in case it was exported from one."""
    data: Manifest = copy.deepcopy(document.data)
    data.pop("status", None)
    data["metadata"] = {
        key: value for key, value in data["metadata"].items() if key in ("name", "namespace", "labels", "annotations")
    }
    (data["metadata"].get("annotations") or {}).pop(_LAST_APPLIED, None)
    return data


def _zipped(files: dict[str, Path]) -> bytes:
    """Zips an agent's code, which must fit in a ConfigMap."""
    if (size := sum(file.stat().st_size for file in files.values())) <= _UNPACKED_BYTES:
        archive = zipped({name: file.read_bytes() for name, file in files.items()})
        if (size := len(archive)) <= limits.CODE_BYTES:
            return archive
    largest = max(files, key=lambda name: files[name].stat().st_size)
    message = (
        f"The code has {limits.mib(size)}, and a ConfigMap takes {limits.mib(limits.CODE_BYTES)}, zipped. "
        f"Its largest file is {largest}. Move that out of the folder, or build an image."
    )
    raise HiveletError(Reason.TOO_LARGE, message)


def _code(
    agent: AgentResource, manifests: Manifests, include: Sequence[str], warn: Callable[[str], None]
) -> bytes | None:
    document = manifests.document(agent)
    code, folder = agent.spec.code, document.file.resolve().parent
    if not (code and code.module) or code.config_map:
        return None
    top = code.module.partition(":")[0].partition(".")[0]
    if not ((folder / f"{top}.py").is_file() or (folder / top).is_dir()):
        if agent.spec.image or top == "hivelet":
            return None
        message = f"There is no `{top}.py` or `{top}/` beside the manifest. Add it, or name an `image` that has it."
        raise BadManifests(document.problem(("spec", "code", "module"), message))
    found = {name.partition("/")[2]: file for name, file in walk(folder, links=True)}
    # Files other than Python are packed only on request, because they may hold keys.
    files = {name: file for name, file in found.items() if any(fnmatch(name, each) for each in ("*.py", *include))}
    for name in (name for name in files if not name.isprintable()):
        raise HiveletError(Reason.INVALID_INPUT, f"The name {name!r} in {folder} is not text. Rename that file.")
    for name in (name for name in files if name.endswith(".py") and name.partition("/")[0] in (top, f"{top}.py")):
        try:
            compile(files[name].read_bytes(), name, "exec", dont_inherit=True)
        except SyntaxError as error:
            raise BadManifests(
                Problem(files[name], error.lineno, "", f"{error.msg}. Fix it, and deploy again.")
            ) from None
    left = [name for name in found if name not in files and ("/" in name or not name.endswith(_NOT_DATA))]
    skills = [each.folder for bundles in manifests.skills.values() for each in bundles.values() if each.folder]
    if left := [name for name in left if not any(map(found[name].resolve().is_relative_to, skills))]:
        more = f" and {len(left) - 5} more" if left[5:] else ""
        warn(f"Not sent with the code: {', '.join(left[:5])}{more}. If it reads them, pass `--include PATTERN`.")
    return _zipped(files)


def _config_map(agent: Manifest, part: str, key: str, archive: bytes) -> Manifest:
    """Returns the ConfigMap for an Agent's code or for one of its skills.

    New content gets a new name, which changes the Agent. Its rollout therefore starts at once, and can be waited for.
    """
    owner = agent["metadata"]
    name = f"{owner['name']}-{part}-{hashlib.sha256(archive).hexdigest()[:10]}"
    place = {field: owner[field] for field in owner.keys() & {"namespace"}}
    metadata = {"name": name, **place, "labels": {CODE_OF: owner["name"]}}
    return manifest("ConfigMap", metadata, immutable=True, binaryData={key: b64encode(archive).decode()})


def packed(manifests: Manifests, include: Sequence[str], warn: Callable[[str], None]) -> list[Manifest]:
    """Returns the manifests in the order in which to apply them. A manifest without a namespace is given none."""
    found = {identity: _bare(document) for identity, document in manifests.documents().items()}
    maps: list[Manifest] = []
    for agent in (each for each in manifests.resources if isinstance(each, AgentResource)):
        try:
            archive = _code(agent, manifests, include, warn)
        except OSError as error:
            raise HiveletError(Reason.INVALID_INPUT, f"{error.filename}: {error.strerror}. Check the path.") from None
        own, bundles = (
            found["Agent", agent.namespace, agent.name],
            manifests.skills.get((agent.namespace, agent.name), {}),
        )
        if archive:
            maps.append(config_map := _config_map(own, "code", CODE_ARCHIVE, archive))
            own["spec"]["code"]["configMap"] = config_map["metadata"]["name"]
        for index, skill in enumerate(agent.spec.skills):
            if (bundle := bundles.get(skill.id)) and bundle.folder:
                config_map = _config_map(own, "skill", SKILL_ARCHIVE, bundle.archive)
                maps += [] if config_map in maps else [config_map]
                own["spec"]["skills"][index]["configMap"] = config_map["metadata"]["name"]
    if manifests.others:
        warn(f"Skipped: {', '.join(sorted(set(manifests.others)))}. Apply those with kubectl.")
    return sorted([*found.values(), *maps], key=lambda each: _ORDER.index(each["kind"]))
