"""Implements `hivelet init`, `hivelet add` and `hivelet validate`."""

import re
import shlex
from collections.abc import Mapping
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from hivelet.base.folders import walk
from hivelet.base.yaml.documents import BadManifests
from hivelet.base.yaml.text import yaml_text
from hivelet.cli.commands.project.mcp_config import imported_servers
from hivelet.cli.exit_codes import Exit
from hivelet.cli.output.text import note, print_result
from hivelet.errors import HiveletError, Reason
from hivelet.local.project import Project
from hivelet.resources.base import LABEL
from hivelet.resources.manifests import load

_TEMPLATES = Path(__file__).parents[2] / "templates"
_FIRST_COMMAND = {
    "swarm": "hivelet run {}",
    "desk": "cd {} && hivelet dev --detach && hivelet chat",
    "kubernetes": "cd {} && kubectl apply -f access.yaml && hivelet deploy && hivelet chat"
    "   # once troubleshooter.yaml names your model",
}


def _write(folder: Path, contents: Mapping[str, str]) -> list[str]:
    """Writes the files and returns their paths. If any of them exists already, it writes none."""
    files = {folder / name: text for name, text in contents.items()}
    try:
        for file in filter(Path.exists, files):
            raise HiveletError(Reason.INVALID_INPUT, f"{file}: File exists. Choose another name or folder.")
        for file, text in files.items():
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text, "utf-8")
    except OSError as error:
        raise HiveletError(
            Reason.INVALID_INPUT, f"{error.filename}: {error.strerror}. Choose another folder."
        ) from None
    return list(map(str, files))


def _template(name: str) -> dict[str, str]:
    return {path.partition("/")[2]: file.read_text("utf-8") for path, file in walk(_TEMPLATES / name)}


def write_scaffold(folder: Path, template: str, as_json: bool) -> None:
    written = _write(folder, _template(template))
    first = _FIRST_COMMAND.get(template, f"{_FIRST_COMMAND['desk']}   # once its CapabilityProfile names your model")
    print_result(
        as_json,
        {"files": written},
        f"Wrote {', '.join(written)}. Try it:\n\n  {first.format(shlex.quote(str(folder)))}",
    )


def add_agent(name: str, folder: Path, with_code: bool, as_json: bool) -> None:
    if not (re.fullmatch(LABEL, name) and len(name) < 64):
        message = "An agent's name has up to 63 lower-case letters, digits and `-`, with a letter or digit at each end."
        raise HiveletError(Reason.INVALID_INPUT, message)
    namespace, module = "default", name.replace("-", "_")
    with suppress(BadManifests):
        catalogs = Project(load([folder])).catalogs()
        namespace = next((place for place, each in catalogs.items() if each.names()), namespace)
        if namespace in catalogs and name in catalogs[namespace].names():
            raise HiveletError(
                Reason.INVALID_INPUT, f"{folder} has an Agent or Swarm `{name}` already. Choose another name."
            )
    # The new module must not shadow, or be shadowed by, another module such as `email`.
    if not module.isidentifier() or find_spec(module) or (folder / module).is_dir():
        module = f"agent_{module}"
    templates, place = _template("agent"), "" if namespace == "default" else f'\n  namespace: "{namespace}"'
    manifest = templates["code.yaml" if with_code else "model.yaml"]
    contents = {f"{name}.yaml": manifest.replace("NAME", f'"{name}"{place}').replace("MODULE", module)}
    written = _write(folder, contents | ({f"{module}.py": templates["code.py"]} if with_code else {}))
    print_result(as_json, {"files": written}, f"Wrote {', '.join(written)}.")
    with suppress(BadManifests):
        catalog = Project(load([folder])).catalog(namespace)
        if catalog.swarms and not any(name in catalog.callees(swarm) for swarm in catalog.swarms):
            note(f"To make it a member of `{min(catalog.swarms)}`, add `{name}` to that swarm's `agents`.")


def add_tool_servers(file: Path, folder: Path, as_json: bool) -> None:
    servers, place = imported_servers(file, note), {}
    with suppress(BadManifests):
        catalogs = Project(load([folder])).catalogs()
        namespace = next((place for place, each in catalogs.items() if each.names()), "default")
        place = {} if namespace == "default" else {"namespace": namespace}
        for name in {each.name for each in servers} & set(
            catalogs[namespace].tool_servers if namespace in catalogs else ()
        ):
            raise HiveletError(Reason.INVALID_INPUT, f"{folder} has a ToolServer `{name}` already. Rename one.")
    written = _write(folder, {f"{each.name}-tools.yaml": yaml_text(each.manifest(place)) for each in servers})
    names = [each.name for each in servers]
    tools, entries = ", ".join(f'"{name}/*"' for name in names), ", ".join(f"{{name: {name}}}" for name in names)
    use = f"To use the tools, add this to an Agent's `spec`:\n\n  mcpServers: [{entries}]\n  tools: [{tools}]"
    print_result(as_json, {"files": written}, f"Wrote {', '.join(written)}. {use}")
    for text in (text for each in servers for text in each.notes()):
        note(f"\n{text}")


def validate_paths(paths: list[Path], as_json: bool) -> None:
    try:
        manifests = load(paths)
        wrong, absent = Project(manifests).problems()
    except BadManifests as error:
        wrong, absent = list(error.problems), []
    # A reference to something absent is only a warning, because the cluster may have it already.
    for problem in wrong or absent:
        if as_json:
            print_result(as_json, {"level": "error" if wrong else "warning", **vars(problem)}, "")
        else:
            note(f"{problem}{'' if wrong else ' (A warning: the cluster may have it.)'}")
    if wrong:
        raise SystemExit(Exit.BAD_INPUT)
    for problem in (*Project(manifests).advice(), *manifests.left_out):
        if as_json:
            print_result(as_json, {"level": "warning", **vars(problem)}, "")
        else:
            note(str(problem))
    for each in manifests.resources:
        named = {"level": "valid", "kind": each.kind, "namespace": each.namespace, "name": each.name}
        print_result(as_json, named, f"{each.kind} {each.namespace}/{each.name} is valid.")
