"""Defines a case, and reads the cases of a YAML, JSON Lines or CSV file."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, ModelWrapValidatorHandler, ValidationError, model_validator
from pydantic_core import PydanticCustomError

from hivelet import limits
from hivelet.base.schemas import schema_problem
from hivelet.base.values import Json, as_json, as_text, unique_keys
from hivelet.base.yaml.documents import BadManifests, Location, Problem, dotted, parse_documents
from hivelet.documents.decoding import decode
from hivelet.errors import BadValue, HiveletError
from hivelet.evaluation import tables
from hivelet.protocol.tasks import RecordedCall
from hivelet.resources.base import Model
from hivelet.resources.manifests import explain

YAML, JSON_LINES, TABLES = (".yaml", ".yml", ".json"), (".jsonl", ".ndjson"), (".csv", ".tsv")
_MOST_PROBLEMS = 20
_Row = tuple[Json, Callable[[Location, str], Problem]]
"""A case as it was written, and the function that places a problem in it."""


def _as_text(value: Json) -> Json:
    return as_text(value) if type(value) in (int, float) else value


def _as_request(value: Json) -> Json:
    if not isinstance(value := _as_text(value), str | dict):
        raise ValueError("This must be text, or a map of `key: value` pairs")
    return {"text": value} if isinstance(value, str) else value


def _valid_schema(schema: Json) -> Json:
    if problem := schema_problem(schema):
        raise ValueError(f"This is no JSON Schema: {problem}")
    return schema


_Text = Annotated[str, Field(min_length=1), BeforeValidator(_as_text)]
_Texts = Annotated[list[_Text], BeforeValidator(lambda value: value if isinstance(value, list) else [value])]


class Expectation(Model):
    """Says what a run must give. With nothing set, it only has to complete."""

    equals: Any = None
    contains: _Texts = []
    json_schema: Annotated[dict[str, Any], AfterValidator(_valid_schema)] | None = Field(None, alias="schema")
    calls: _Texts | None = None
    """The tools that the run must call. An empty list means that it must call none."""
    judge: _Text | None = None

    @model_validator(mode="wrap")
    @classmethod
    def _no_empty_keys(cls, data: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        """Refuses a key without a value, which would otherwise let every result pass."""
        for key in (key for key, value in data.items() if value is None) if isinstance(data, dict) else ():
            raise PydanticCustomError("unknown_field", "{fix}", {"field": key, "fix": "It has no value. Give it one."})
        return validate(data)


class SavedCase(Model):
    name: _Text
    input: Annotated[dict[str, Any], BeforeValidator(_as_request)] = {}
    task: _Text | None = None
    files: _Texts = []
    """The files and folders for `inputs/`, by their paths from the cases file."""
    expect: Expectation = Expectation()
    recorded: list[RecordedCall] = []


def text_of(file: Path, flag: str = "--cases") -> str:
    """Returns the text of a file, in whichever encoding an editor or a spreadsheet has saved it."""
    try:
        with file.open("rb") as stream:
            content = stream.read(limits.CASES_BYTES + 1)
        if len(content) > limits.CASES_BYTES:
            raise BadManifests(Problem(file, None, "", f"The file is over {limits.mib(limits.CASES_BYTES)}. Split it."))
        return decode(content, None).text
    except OSError as error:
        raise BadManifests(Problem(file, None, "", f"{error.strerror}. Check `{flag}`.")) from None
    except HiveletError:
        raise BadManifests(Problem(file, None, "", "It is not text. Save it as UTF-8.")) from None


def _at(file: Path, line: int, location: Location, message: str) -> Problem:
    return Problem(file, line, dotted(location), message)


def _yaml_rows(file: Path, text: str) -> Iterator[_Row]:
    for document in parse_documents(file, text.encode()):
        if isinstance(document.data, list):
            yield from ((each, document.item(index).problem) for index, each in enumerate(document.data))
        elif document.data is not None:
            yield document.data, document.problem


def _json_rows(file: Path, text: str) -> Iterator[_Row]:
    for number, line in enumerate(text.split("\n"), 1):
        try:
            yield from (
                [(json.loads(line, object_pairs_hook=unique_keys), partial(_at, file, number))] if line.strip() else []
            )
        except BadValue as error:
            raise BadManifests(Problem(file, number, "", error.message)) from None
        except (ValueError, RecursionError) as error:
            message = f"Not valid JSON: {getattr(error, 'msg', error)}. Each case must be one line."
            raise BadManifests(Problem(file, number, "", message)) from None


def _rows(file: Path, text: str) -> Iterator[_Row]:
    if (suffix := file.suffix.lower()) in TABLES:
        return ((case, partial(_at, file, line)) for line, case in tables.rows(file, text))
    return _yaml_rows(file, text) if suffix in YAML else _json_rows(file, text)


def parse_cases(file: Path, text: str) -> list[SavedCase]:
    """Returns the cases in a file's text, or raises `BadManifests` with the line of each mistake."""
    cases, problems = dict[str, SavedCase](), list[Problem]()
    for written, problem in _rows(file, text):
        try:
            case = SavedCase.model_validate(as_json(written, "The case"))
            if cases.setdefault(case.name, case) is not case:
                problems.append(problem(["name"], "An earlier case has this name too. Give each its own."))
            missing = (name for name in case.files if not (file.parent / name).exists())
            problems += [problem(["files"], f"There is no `{name}` next to the cases file.") for name in missing]
        except ValidationError as error:
            problems += [problem(*explain(each)) for each in error.errors()]
        except HiveletError as error:
            problems.append(problem([], error.message))
        if len(problems) >= _MOST_PROBLEMS:
            break
    if problems:
        raise BadManifests(*problems)
    return list(cases.values())


def read_cases(file: Path) -> list[SavedCase]:
    if file.suffix.lower() not in (*YAML, *JSON_LINES, *TABLES):
        raise BadManifests(Problem(file, None, "", "Its name must end in .yaml, .jsonl or .csv, to say its format."))
    if not (cases := parse_cases(file, text_of(file))):
        raise BadManifests(Problem(file, None, "", "There is no case here. Add one."))
    return cases
