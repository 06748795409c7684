"""Extracts JSON or code from a model's reply."""

import ast
import re
import textwrap

_FENCED = re.compile(r"```(?:json)?(.*)```", re.DOTALL)
_BLOCK = re.compile(r"^[ \t]*```(\w*)[ \t]*\r?\n(.*?)(?:^[ \t]*```|\Z)", re.DOTALL | re.MULTILINE)


def unfenced(text: str) -> str:
    """Returns a reply without the Markdown code fence around it, if it has one."""
    return found[1] if (found := _FENCED.fullmatch(text.strip())) else text


def python_in(text: str) -> str | None:
    """Returns the reply's first block of Python, or the whole reply if that is a program, or else None."""
    for language, code in _BLOCK.findall(text):
        if language.lower() in ("", "py", "python", "python3"):
            return textwrap.dedent(code)
    try:
        body = ast.parse(text).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    # A single word or number parses as Python too, so a program must have a statement or a call.
    return text if any(not isinstance(each, ast.Expr) or isinstance(each.value, ast.Call) for each in body) else None
