"""Describes to the planner's model what the tasks of the earlier rounds gave, and what they really did."""

from collections.abc import Sequence

from hivelet import limits
from hivelet.base.values import Json, as_text
from hivelet.errors import HiveletError
from hivelet.sdk.llm.attachments import attach_stored, text_of
from hivelet.sdk.request_files import is_image
from hivelet.sdk.runtime.attempt import Attempt

_RESULTS_CHARACTERS, _FILES_CHARACTERS, _LEAST_CHARACTERS = 24_000, 12_000, 300
_SHOWN_FILES, _LISTED_FILES = 10, 50


def _shortened(text: str, most: int) -> str:
    """Keeps the start and the end of a long text, and says how much is left out."""
    if len(text) <= most:
        return text
    return f"{text[: most * 2 // 3]}\n[{len(text) - most:,} characters are not shown.]\n{text[-(most // 3) :]}"


async def _content(attempt: Attempt, path: str, most: int) -> str:
    file = attempt.inputs[path.removeprefix("inputs/")]
    if not file.size:
        return "It is empty."
    if is_image(path) or file.size > limits.FILE_BYTES:
        return ""
    try:
        attachment = await attach_stored(attempt.workspace, file, path, required=False)
        return _shortened(await text_of(attempt.workspace, attachment), most)
    except HiveletError as error:
        return f"It cannot be read. {error.message}"


async def evidence(attempt: Attempt, results: Sequence[Json]) -> list[str]:
    """Returns a paragraph for each task. The newest files are shown with their content."""
    shown = [path for each in results for path in each["files"]][-_SHOWN_FILES:]
    share, paragraphs = max(_RESULTS_CHARACTERS // len(results), _LEAST_CHARACTERS), []
    for each in results:
        task, error = each["task"], each["error"]
        lines = [f"Task `{task['id']}`: {task.get('instruction', '')}"]
        if "agent" not in task or each["calls"]:
            calls = (name if count == 1 else f"{name} {count} times" for name, count in each["calls"].items())
            lines.append(f"Its tool calls: {', '.join(calls) or 'none'}")
        if error:
            lines.append(f"It FAILED with {error['reason']}: {_shortened(error['message'], 2 * _LEAST_CHARACTERS)}")
        if each["outdated"]:
            lines.append(f"It ran before {', '.join(each['outdated'])} had succeeded, so it lacks that result.")
        if each["result"] is not None or not error:
            lines.append(f"It says: {_shortened(as_text(each['result']), share)}")
        if not each["files"] and task.get("tools", ["any"]):
            lines.append("It left no file.")
        for path, size in list(each["files"].items())[-_LISTED_FILES:]:
            content = await _content(attempt, path, _FILES_CHARACTERS // len(shown)) if path in shown else ""
            lines.append(f"It left {path} ({size:,} bytes). {content}".strip())
        paragraphs.append("\n".join(lines))
    return paragraphs
