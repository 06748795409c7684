"""Reads a skill's description from the YAML front matter of its SKILL.md."""

import re
from pathlib import Path

from hivelet import limits
from hivelet.base.yaml.documents import BadManifests, Problem, parse_documents

_DESCRIPTION_CHARACTERS = 1_024
_FRONT_MATTER_BYTES = 8 * 1024


def _front_matter(file: Path, content: bytes) -> bytes:
    """Returns the front matter with its opening line, so that its lines keep their numbers."""
    try:
        lines = re.split(r"\r\n?|\n", content.decode().removeprefix("\ufeff"))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise BadManifests(Problem(file, line, "", "This is not UTF-8 text. Save the file as UTF-8.")) from None
    fences = [index for index, text in enumerate(lines) if text.rstrip() == "---"]
    if fences[:1] != [0]:
        message = "The file must start with front matter: a line `---`, then `name` and `description`, then `---`."
    elif len(fences) == 1:
        message = "The front matter never ends. Close it with a line `---`."
    elif len(found := "\n".join(lines[: fences[1]]).encode()) > _FRONT_MATTER_BYTES:
        message = f"The front matter is over {limits.mib(_FRONT_MATTER_BYTES)}. Move some of it into the body."
    else:
        return found
    raise BadManifests(Problem(file, 1, "", message))


def description_in(file: Path, content: bytes) -> str:
    """Returns the description, on one line, or raises `BadManifests`. `file` is what errors call the content."""
    document = parse_documents(file, _front_matter(file, content))[0]
    description = document.data.get("description") if isinstance(document.data, dict) else None
    if not isinstance(description, str) or not description.strip():
        message = "This must be text that says what the skill does, and when to use it. Add it to the front matter."
    elif len(description := " ".join(description.split())) > _DESCRIPTION_CHARACTERS:
        message = f"This has {len(description)} characters, and may have {_DESCRIPTION_CHARACTERS}. Shorten it."
    else:
        return description
    raise BadManifests(document.problem(["description"], message))
