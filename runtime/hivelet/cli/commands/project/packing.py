"""From a folder to manifests that need nothing beside them: each agent's code goes into a ConfigMap."""

import copy
import hashlib
import io
import zipfile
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
from hivelet.resources.spec.common import CODE_ARCHIVE

CODE_OF = f"{GROUP}/code-of"
# What must be there first: a swarm's members, an agent's code and rules, and last of all a Run.
_ORDER = ("Secret", "ConfigMap", "GuardianPolicy", "CapabilityProfile", "Agent", "Swarm", "Run")
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_NOT_DATA = (".yaml", ".yml", ".md")
_UNPACKED_BYTES = 32 * limits.MIB


def _bare(document: Document) -> Manifest:
    """Without what a cluster added, if it came from one."""
    data: Manifest = copy.deepcopy(document.data)
    data.pop("status", None)
    data["metadata"] = {
        key: value for key, value in data["metadata"].items() if key in ("name", "namespace", "labels", "annotations")
    }
    (data["metadata"].get("annotations") or {}).pop(_LAST_APPLIED, None)
    return data


def _zipped(files: dict[str, Path]) -> bytes:
    """The same files give the same bytes, whenever they were saved."""
    archive = io.BytesIO()
    if (size := sum(file.stat().st_size for file in files.values())) <= _UNPACKED_BYTES:
        with zipfile.ZipFile(archive, "w") as opened:
            for name, file in sorted(files.items()):
                opened.writestr(zipfile.ZipInfo(name), file.read_bytes(), zipfile.ZIP_DEFLATED)
        if (size := archive.tell()) <= limits.CODE_BYTES:
            return archive.getvalue()
    largest = max(files, key=lambda name: files[name].stat().st_size)
    message = (
        f"The code has {limits.mib(size)}, and a ConfigMap takes {limits.mib(limits.CODE_BYTES)}, zipped. "
        f"Its largest file is {largest}. Move that out of the folder, or build an image."
    )
    raise HiveletError(Reason.TOO_LARGE, message)


def _code(agent: AgentResource, document: Document, include: Sequence[str], say: Callable[[str], None]) -> bytes | None:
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
    # Other files go only when asked for: they may hold keys.
    files = {name: file for name, file in found.items() if any(fnmatch(name, each) for each in ("*.py", *include))}
    for name in (name for name in files if not name.isprintable()):
        raise HiveletError(Reason.INVALID_INPUT, f"The name {name!r} in {folder} is not text. Rename that file.")
    for name in (name for name in files if name.endswith(".py") and name.partition("/")[0] in (top, f"{top}.py")):
        try:
            compile(files[name].read_bytes(), name, "exec", dont_inherit=True)
        except SyntaxError as error:
            raise BadManifests(
                Problem(files[name], error.lineno, "", f"{error.msg}. Mend it, and deploy again.")
            ) from None
    left = [name for name in found if name not in files and ("/" in name or not name.endswith(_NOT_DATA))]
    if left:
        more = f" and {len(left) - 5} more" if left[5:] else ""
        say(f"Not sent with the code: {', '.join(left[:5])}{more}. If it reads them, pass `--include PATTERN`.")
    return _zipped(files)


def packed(manifests: Manifests, include: Sequence[str], say: Callable[[str], None]) -> list[Manifest]:
    """In the order to apply them. One that names no namespace is left so."""
    found = {identity: _bare(document) for identity, document in manifests.documents().items()}
    maps = []
    for agent in (each for each in manifests.resources if isinstance(each, AgentResource)):
        try:
            archive = _code(agent, manifests.document(agent), include, say)
        except OSError as error:
            raise HiveletError(Reason.INVALID_INPUT, f"{error.filename}: {error.strerror}. Check the path.") from None
        if archive:
            # A new name for new code changes the Agent, so its rollout starts at once and can be waited for.
            own, name = (
                found["Agent", agent.namespace, agent.name],
                f"{agent.name}-code-{hashlib.sha256(archive).hexdigest()[:10]}",
            )
            own["spec"]["code"]["configMap"] = name
            place = {key: own["metadata"][key] for key in own["metadata"].keys() & {"namespace"}}
            metadata = {"name": name, **place, "labels": {CODE_OF: agent.name}}
            maps.append(
                manifest("ConfigMap", metadata, immutable=True, binaryData={CODE_ARCHIVE: b64encode(archive).decode()})
            )
    if manifests.others:
        say(f"Passed over: {', '.join(sorted(set(manifests.others)))}. Apply those with kubectl.")
    return sorted([*found.values(), *maps], key=lambda each: _ORDER.index(each["kind"]))
