"""Scripts that play the model of examples 19 to 22. Each answer is derived from what the request really holds.

A cluster's model pod runs this file's text after that of `servers/model.py`, so it imports nothing else from the tests.
"""

import io
import json
import re
from datetime import datetime

from PIL import Image

from tests.support.servers.model import calls, sent_files, sent_text

_INVOICE = r"([^#\n ][^\n]*)\s+Invoice (\S+)\s+Date: (\S+).*Total: ([\d.]+) (\w+)"
_CSV_ROW = r"^(.+);(.+);([\d.]+);([\d.,]+) €$"
_FIELDS = ("supplier", "number", "issued", "total", "currency")
_LOAD = """\
import csv
from collections import Counter
rows = list(csv.DictReader(open({!r})))
def revenue_by(column):
    sums = Counter()
    for row in rows:
        sums[row[column]] += int(row["revenue"])
    return sums
"""
_CHART = """\
import matplotlib.pyplot as plt
plt.bar(*zip(*sums.items()))
plt.savefig("outputs/revenue.png")
"""


def _turn(request):
    """Returns the user's latest request, and the results of the tools since then."""
    # A tool's pictures come in a user's message of their own, whose content is a list.
    messages = request["messages"]
    start = max(n for n, each in enumerate(messages) if each["role"] == "user" and isinstance(each["content"], str))
    return messages[start]["content"], [each["content"] for each in messages[start:] if each["role"] == "tool"]


def _program(result):
    return json.loads(result[result.index('{"stdout"') :])


def read_invoices(request):
    """A script cannot see, so it reads the sample scan's text from the PNG's own description."""
    scans = [Image.open(io.BytesIO(each)).info.get("Description", "") for each in sent_files(request)]
    text = "\n".join([sent_text(request), *scans])
    found = re.findall(_INVOICE, text, re.DOTALL) + [
        (supplier, number, str(datetime.strptime(day, "%d.%m.%Y").date()), re.sub(r"\.", "", total), "EUR")
        for supplier, number, day, total in re.findall(_CSV_ROW, text, re.MULTILINE)
    ]
    rows = [dict(zip(_FIELDS, each, strict=True)) for each in found]
    rows = [row | {"total": float(row["total"].replace(",", "."))} for row in rows]
    schema = request["response_format"]["json_schema"]["schema"]
    return dict.fromkeys(schema["properties"], rows) if "properties" in schema else rows


def analyse(request):
    """Loads the file only in the turn that brings it, so a follow-up needs the kernel's variables."""
    asked, results = _turn(request)
    if results:
        answer = _program(results[-1])["stdout"].strip() or results[-1]
        return answer + "".join(f" I see a {Image.open(io.BytesIO(each)).format}." for each in sent_files(request))
    new_file, column = re.search(r"^Files: (\S+)", asked, re.MULTILINE), re.search("region|month", asked)[0]
    code = f"sums = revenue_by({column!r})\nprint('%s had the most: %d.' % sums.most_common(1)[0])\n"
    code = (_LOAD.format(new_file[1]) if new_file else "") + code + (_CHART if "chart" in asked else "")
    return calls("run_python", code=code)


def fix_tests(request):
    asked, results = _turn(request)
    folder, module = re.search(r"(inputs/\S+)/(?!test_)(\w+\.py)", asked).groups()
    test = f"cd {folder} && python -m unittest"
    match results:
        case []:
            return calls("run_shell", command=test)
        case [_]:
            return calls("read_file", path=f"{folder}/{module}")
        case [_, source]:
            old = re.search(r"\w+ > \w+", source)[0]
            return calls("edit_file", path=f"{folder}/{module}", old=old, new=old.replace(">", ">="))
        case [_, _, _]:
            return calls("run_shell", command=f"{test} && cp {module} ../../outputs/")
    failed = re.findall(r"^FAIL: (\w+)", _program(results[0])["stderr"], re.MULTILINE)
    return f"Fixed {', '.join(failed)}. The tests say {_program(results[-1])['stderr'].split()[-1]}."


def relay(request):
    """Makes the calls that the request lists as JSON, and answers with what it was told about each."""
    asked, results = _turn(request)
    wanted = json.loads(asked.partition("\n")[0])[len(results) :]
    return calls(wanted[0][0], **wanted[0][1]) if wanted else json.dumps(results)


def any_agent(request):
    """Picks the script by the agent's instructions."""
    scripts = {"extract invoices": read_invoices, "data analyst": analyse, "fix bugs": fix_tests}
    instructions = str(request["messages"][0]["content"])
    return next((script for cue, script in scripts.items() if cue in instructions), relay)(request)


def research(request):
    """Plays the planner and the writer of example 22. It acts on nothing but what its prompts tell it."""
    schema, text = json.dumps(request.get("response_format")), request["messages"][-1]["content"]

    def read(source):
        return {"id": source, "agent": "researcher", "instruction": f"Read the source {source}.", "onError": "continue"}

    if '"(plan)"' in schema:
        return {"reason": "It takes several.", "to": "(plan)"}
    if '"Plan"' in schema:
        return {"tasks": [read(source) for source in ("rail", "coach", "ferry")]}
    if '"Review"' in schema and "Task `report`" in text:
        return {"missing": "The ferry.", "done": True, "tasks": []}
    if '"Review"' in schema:
        (lead,) = re.findall(r"see the source (\w+)", text)
        report = {
            "id": "report",
            "agent": "writer",
            "instruction": "Write it.",
            "dependsOn": ["rail", "coach", "ferry", lead],
        }
        return {"missing": "The night service, and the report.", "done": False, "tasks": [read(lead), report]}
    found = re.findall(r"(?:takes|at) ([\d:]+)(?: hours)? and costs (\d+)", text)
    return (
        "The train takes {} hours for {} euros, and the coach {} hours for {}. The sleeper leaves at {}, for {} euros."
    ).format(*(value for pair in found for value in pair))
