"""Implements `hivelet runs save`."""

import re
from pathlib import Path
from urllib.parse import quote

from hivelet.base.json.text import json_text
from hivelet.base.saving import replace_file
from hivelet.base.values import Json
from hivelet.base.yaml.documents import BadManifests
from hivelet.base.yaml.text import yaml_text
from hivelet.cli.output.text import note, print_result, short
from hivelet.client.remote import Remote
from hivelet.client.runs import get_run, path_of, resolve
from hivelet.errors import HiveletError, Reason
from hivelet.evaluation.cases import JSON_LINES, parse_cases, text_of
from hivelet.protocol.evaluation import SavedRun, TrialFacts
from hivelet.protocol.files import check_path

_NAME_CHARACTERS = 60


def _with_case(file: Path, text: str, case: Json) -> str:
    """Returns the file's text with the case at its end. Comments and layout are kept."""
    before = text if text.endswith("\n") or not text else f"{text}\n"
    if file.suffix.lower() in JSON_LINES:
        return f"{before}{json_text(case)}\n"
    # A second document can follow any YAML, and a further item only a plain list.
    added, is_list = yaml_text([case], width=120), bool(re.search(r"(?m)^- ", text.rpartition("\n---")[2]))
    return f"{before}{added}" if is_list or not text.strip() else f"{before}---\n{added}"


def save_run(remote: Remote, run: str, file: Path, name: str | None, as_json: bool) -> None:
    if file.suffix.lower() not in (".yaml", ".yml", *JSON_LINES):
        raise HiveletError(Reason.INVALID_INPUT, "`--cases` must end in .yaml or .jsonl, to hold a run's recording.")
    text = text_of(file) if file.exists() else ""
    names, detail = {each.name for each in parse_cases(file, text)}, get_run(remote, resolve(remote, run))
    saved = SavedRun.model_validate(remote.request("GET", f"{path_of(detail.id)}/case"))
    calls = TrialFacts.model_validate(remote.request("GET", f"{path_of(detail.id)}/facts")).calls
    if (name := name or detail.title[:_NAME_CHARACTERS].strip() or short(detail.id)) in names:
        raise HiveletError(Reason.INVALID_INPUT, f"{file} has a case `{name}` already. Pass another `--name`.")
    folder, is_text = Path(f"{file.stem}-files", short(detail.id)), isinstance(saved.input.get("text"), str)
    is_completed = detail.state == "completed"
    expect = {"equals": detail.result, "calls": list(dict.fromkeys(calls)) or None} if is_completed else {}
    case = {
        "name": name,
        "input": saved.input["text"] if is_text and len(saved.input) == 1 else saved.input,
        "task": saved.task,
        "files": sorted({(folder / path.partition("/")[0]).as_posix() for path in saved.files}),
        "expect": {key: value for key, value in expect.items() if value is not None},
        "recorded": [each.model_dump(exclude_defaults=True) for each in saved.recorded],
    }
    try:
        for path in saved.files:
            content = remote.chunks(f"/{detail.to}/{detail.id}/{quote(path)}?input", "/files")
            replace_file(file.parent / folder / check_path(path), content)
        text = _with_case(file, text, {key: value for key, value in case.items() if value})
        parse_cases(file, text)
        replace_file(file.resolve(), [text.encode()])
    except OSError as error:
        raise HiveletError(Reason.INVALID_INPUT, f"{error.filename}: {error.strerror}. Check `--cases`.") from None
    except BadManifests as error:
        message = f"The case cannot be added, so the file is unchanged. {error.problems[0].message}"
        raise HiveletError(Reason.INVALID_INPUT, message) from None
    for line in saved.notes:
        note(line)
    advice = "It expects the same result. Edit `expect`" if is_completed else "The run did not complete. Add `expect`"
    summary = f"Saved the case `{name}` in {file}. {advice} to say what a right answer must have."
    print_result(as_json, {"name": name, "run": detail.id, "recorded": len(saved.recorded)}, summary)
