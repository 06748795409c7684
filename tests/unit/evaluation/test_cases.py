"""Reading cases, and grading a result against one."""

import json

import pytest

from hivelet.base.yaml.documents import BadManifests
from hivelet.evaluation.cases import Expectation, read_cases
from hivelet.evaluation.grading import mistakes

CASES = [
    {
        "name": "Café",
        "input": 'Say "hi", twice;\nplease',
        "expect": {"contains": ["hi", "a, b"], "calls": ["x", "y/z"]},
    },
    {"name": "2", "input": {"text": "Go", "orderId": "007"}, "expect": {"equals": "1.5", "schema": {"type": "number"}}},
]
CSV = (
    "name,input,input.orderId,equals,contains,calls,schema\n"
    'Café,"Say ""hi"", twice;\nplease",,,"hi\na, b","x, y/z",\n'
    '2,Go,007,1.5,,,"{""type"": ""number""}"\n'
)
EXCEL = (
    "sep=;\r\nOur cases;;;\r\n;;;\r\n Name ;Input;input.orderId;expect.equals;CONTAINS;calls;schema;# Remarks;\r\n"
    'Café;"Say ""hi"", twice;\nplease";;;"hi\na, b";x, y/z;;Ours;\r\n;;;;;;;;\r\n'
    '2;Go;007;1.5;;;"{""type"": ""number""}";;\r\n'
)


def read(folder, name, content):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_cases(folder / name)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", CSV),
        ("a.CSV", EXCEL),
        ("a.jsonl", "\r\n\r\n".join(json.dumps(each, ensure_ascii=False) for each in CASES)),
    ],
)
def test_every_format_gives_the_same_cases_however_it_was_saved(tmp_path, name, text, encoding):
    assert read(tmp_path, name, text.encode(encoding)) == read(tmp_path, "a.yaml", json.dumps(CASES))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        (
            "a.yaml",
            "- name: a\n  expect:\n    contain: x",
            "3: expect.contain: Unknown field. Did you mean `contains`?",
        ),
        ("a.yaml", "- name: a\n- name: a", "2: name: An earlier case has this name too."),
        ("a.yaml", "- name: a\n  files: [b.pdf]", "2: files: There is no `b.pdf`"),
        ("a.yaml", "- name: a\n  input: [1]", "2: input: This must be text, or a map"),
        ("a.yaml", "- name: a\n  expect: {schema: {type: word}}", "2: expect.schema: This is no JSON Schema"),
        ("a.yaml", "- name: a\n  expect:\n    equals:", "3: expect.equals: It has no value."),
        ("a.yaml", "# Nothing yet.", " There is no case here."),
        (
            "a.jsonl",
            '{"name": "a"}\n\n{"name": "b", "expects": {}}',
            "3: expects: Unknown field. Did you mean `expect`?",
        ),
        ("a.jsonl", '{"name": "a"}\n{"name": "b",', "2: Not valid JSON"),
        ("a.csv", "name,input,equal\na,b,c", "1: equal: Unknown column. Did you mean `equals`?"),
        ("a.csv", 'name,input\na,"b\nc"\nd,e,f', "4: Cell 3 has no column."),
        ("a.csv", 'name,input\na,"b\nc,d', "2: Not valid CSV"),
        ("a.csv", "name,input\n,b", "2: name: This field is required."),
        ("a.csv", "a,b\nc,d", "1: There is no header."),
        ("a.csv", "name,equals\na,05/03/2024", "2: equals: `05/03/2024` may be 2024-03-05 or 2024-05-03"),
        ("a.csv", "name,input\na,b\nTotal: 1", "3: This row has only a name."),
        ("a.xlsx", "PK", " Its name must end in .yaml, .jsonl or .csv"),
    ],
)
def test_a_mistake_is_refused_with_its_line(tmp_path, name, text, message):
    with pytest.raises(BadManifests) as refusal:
        read(tmp_path, name, text)
    assert str(refusal.value).startswith(f"{tmp_path / name}:{message}")


@pytest.mark.parametrize(
    ("expect", "right", "wrong"),
    [
        ({"equals": "Oslo"}, " Oslo\n", "oslo"),
        ({"equals": "007"}, "007", "7"),
        ({"equals": 42}, "42.0", "42 euros"),
        ({"equals": "1,5"}, 1.5, 15),
        ({"equals": "TRUE"}, True, 1),
        ({"equals": False}, False, 0),
        ({"equals": {"a": 1, "b": [2]}}, '```json\n{"b": [2], "a": 1}\n```', {"a": 1}),
        ({"contains": ['say "Hi"', 7]}, {"text": 'I say "hi".', "n": 7}, {"text": 'I say "hi".'}),
        ({"schema": {"type": "object", "required": ["a"]}}, '{"a": 1}', {"b": 1}),
    ],
)
def test_a_result_is_graded_by_its_value_and_not_its_spelling(expect, right, wrong):
    expectation = Expectation.model_validate(expect)
    assert [len(list(mistakes(expectation, result, []))) for result in (right, wrong)] == [0, 1]


@pytest.mark.parametrize("cell", ["25.03.2024", "3/25/2024", "25/03/24", "2024/03/25", "25-Mar-24"])
def test_a_date_that_a_spreadsheet_has_rewritten_still_matches(tmp_path, cell):
    (case,) = read(tmp_path, "a.csv", f"name,equals,contains\na,{cell},{cell}")
    results = ("2024-03-25", cell, "2024-03-26")
    assert [len(list(mistakes(case.expect, each, [], from_table=True))) for each in results] == [0, 0, 2]
