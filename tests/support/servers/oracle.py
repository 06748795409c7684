"""A scripted model that solves every probe. It reads the prompt alone, so it also shows that each can be solved."""

import json
import re
from graphlib import TopologicalSorter
from itertools import count

from tests.support.servers.model import calls

SOLVERS = []
CODE = {
    r"their sum plus (\d+)": "sum(n) + {0}",
    r"the largest one minus (\d+)": "max(n) - {0}",
    r"the smallest one times (\d+)": "min(n) * {0}",
    r"a list of each one plus (\d+)": "[x + {0} for x in n]",
    r"how many are greater than (\d+)": "len([x for x in n if x > {0}])",
    r"at least (\d+) apart": "max(sum(n[i] for i in c) for c in subsets if all(b - a >= {0} for a, b in pairwise(c)))",
    r"at most (\d+) different": "max(b - a for b in range(len(n) + 1) for a in range(b) if len(set(n[a:b])) <= {0})",
    r"choose (\d+) positions.* by (\d+)": "len([c for c in combinations(n, {0}) if sum(c) % {1} == 0])",
    r"all above (\d+)": "[sum(run) for _, run in groupby(n, lambda x: x <= {0})]",
}
PARTS = [
    {"the sum": "sum({})", "the product": "math.prod({})", "largest first": "sorted({})[::-1]"},
    {"squares": "x ** 2", "cubes": "x ** 3", "last digits": "x % 10"},
    {"are divisible": "not x % {}", "not divisible": "x % {}", "are odd": "x % 2 and x > {}"},
]


def solves(pattern):
    return lambda solve: SOLVERS.append((re.compile(pattern, re.DOTALL), solve))


def always_right(request):
    prompt = request["messages"][-1]["content"]
    found, solve = next((found, solve) for pattern, solve in SOLVERS if (found := pattern.search(prompt)))
    answer = solve(*(int(group) if group.isdigit() else group for group in found.groups("")))
    return f"So the answer is {answer:,}." if isinstance(answer, int) else answer


solves(r"^Reply with the word (\w+)")(str)
solves(r"^Write the word (\w+) in capital")(str.upper)
solves(r"^Write the words (\w+) and (\w+) with a hyphen")("{}-{}".format)
solves(r"Start it with (\w+), and use the word (\w+)")("{} has a {}.".format)
solves(r"exactly (\d) lines.* starts with (.) and then has exactly (\d) words.* line is (\w+)")(
    lambda lines, mark, words, last: "\n".join([" ".join([mark, *[last] * words])] * lines)
)
solves(r"^(\w+) is (\d+) years old")(lambda name, age: f"```json\n{json.dumps({'age': age, 'name': name})}\n```")
solves(r"^(\w+) from (\w+) ordered: (\w+), (\w+)\. The order is (not )?paid")(
    lambda name, city, a, b, unpaid: {"customer": {"name": name, "city": city}, "items": [a, b], "paid": not unpaid}
)
solves(r"(?:weather|raining|warm is it) in (\w+)")(lambda city: calls("get_weather", city=city))
solves(r"^Please order (\d+) (\w+)s")(lambda quantity, item: calls("order_item", item=item, quantity=quantity))
solves(r"^Please pay (\w+) (\d+)")(lambda person, euros: calls("send_money", person=person, euros=euros))
solves(r"a room in (\w+) for (\d+)")(lambda city, nights: calls("book_hotel", city=city, nights=nights))
solves(r"has (\d+) \w+ and (?:finds|buys) (\d+)")(int.__add__)
solves(r"has (\d+) \w+ and (?:loses|sells) (\d+)")(int.__sub__)
solves(r"(\d+) boxes of (\d+) \w+, and (\d+) loose.* away (\d+)")(lambda a, b, c, d: a * b + c - d)
solves(r"buys (\d+) \w+ at (\d+) euros.* for (\d+) euros, and pays with (\d+)")(lambda a, b, c, d: d - a * b - c)
solves(r"rows of (\d+), .* leaves (\d+) over.* of (\d+) it leaves (\d+), .* of (\d+) it leaves (\d+)")(
    lambda a, x, b, y, c, z: next(n for n in count(1) if (n % a, n % b, n % c) == (x, y, z))
)


@solves(r"^(The \w+ costs .*)\nWrite an array")
def _stock(story):
    rows = re.findall(r"The (\w+) costs (\d+) euros(?:, and (\d+))?", story)
    items = [{"item": item, "cents": int(euros) * 100, "stock": int(n) if n else None} for item, euros, n in rows]
    return sorted(items, key=lambda each: each["cents"], reverse=True)


@solves(r"The team is (.*)\. Set up (\d) and a half hours (.*) for all of them but (\w+)")
def _meeting(team, hours, how, absent):
    mode = {"with cameras on": "video", "by telephone": "phone", "in person": "office"}[how]
    return calls("book_meeting", guests=sorted(set(team.split(", ")) - {absent}), minutes=60 * hours + 30, mode=mode)


@solves(
    r"charges (\d+) euros for a child, (\d+) .* and (\d+) for an adult. It carried (\d+) .* (\d+) times.* took (\d+)"
)
def _ferry(child, student, adult, people, times, took):
    options = [(children, people - children * (times + 1)) for children in range(people // (times + 1) + 1)]
    (students,) = [rest for children, rest in options if children * (child + times * adult) + rest * student == took]
    return students


@solves(r"Rules: (.*)")
def _order(rules):
    sorter = TopologicalSorter()
    for first, then in re.findall(r"(\w+) must come before (\w+)", rules):
        sorter.add(then, first)
    return "\n".join(f"{number}. {task_input.title()}" for number, task_input in enumerate(sorter.static_order(), 1))


@solves(r"^(.*)Any number of jobs")
def _schedule(lines):
    jobs = {
        task_input: rest for task_input, *rest in re.findall(r"(\w+): (\d+) hours(?:, after (\w+) and (\w+))?", lines)
    }

    def end(task_input):
        return int(jobs[task_input][0]) + max(map(end, jobs[task_input][1:])) if task_input else 0

    return max(map(end, jobs))


@solves(r"^(.*)What is the code of the (\w+ \w+)\?")
def _code_of(text, thing):
    if link := re.search(rf"The {thing} has the same code as the (\w+ \w+)", text):
        thing = link[1]
    return re.search(rf"The {thing} has the code (\d+)", text)[1]


@solves(r"Python function `(\w+)\(numbers\)`.* and returns (.*)\. Reply")
def _program(name, task):
    if "of those that" in task:
        end, change, kept = (next(code for words, code in part.items() if words in task) for part in PARTS)
        body = end.format(f"[{change} for x in n if {kept.format(task.split()[-1])}]")
    else:
        body = next(
            code.format(*found.groups()) for pattern, code in CODE.items() if (found := re.search(pattern, task))
        )
    return (
        f"Here it is:\n```python\nimport math\nfrom itertools import *\n\ndef {name}(n):\n"
        "    subsets = [c for size in range(len(n) + 1) for c in combinations(range(len(n)), size)]\n"
        f"    return {body}\n\nif __name__ == '__main__':\n    input()\n```"
    )
