"""A scripted model that solves every probe. It reads the prompt alone, so it also shows that each can be solved."""

import json
import re
from graphlib import TopologicalSorter
from itertools import count

from tests.support.servers.model import calls

SOLVERS = []
CODE = {
    r"their sum plus (\d+)": "sum(n) + {0}",
    r"the smallest one times (\d+)": "min(n) * {0}",
    r"how many are greater than (\d+)": "len([x for x in n if x > {0}])",
    r"not divisible by (\d+)": "[x for x in n if x % {0} != 0]",
    r"largest one minus the smallest": "sorted(n)[-1] - sorted(n)[0]",
    r"squares of the even": "sum(x ** 2 for x in n if not x & 1)",
    r"how many different": "len(dict.fromkeys(n))",
    r"first one times the last": "n[0] * n[len(n) - 1]",
    r"running totals": "[sum(n[:i + 1]) for i in range(len(n))]",
    r"without repeats": "sorted(set(n), key=n.index)",
    r"the (\d+) largest": "sum(sorted(n, reverse=True)[:{0}])",
    r"to the left by (\d+)": "[n[(i + {0}) % len(n)] for i in range(len(n))]",
    r"the one before it": "[n[i] - n[i - 1] for i in range(1, len(n))]",
    r"their digits": "sum(x // 10 + x % 10 for x in n)",
    r"index of the first": "max(range(len(n)), key=n.__getitem__)",
    r"product of the odd": "math.prod(x for x in n if x & 1)",
    r"only once": "[x for i, x in enumerate(n) if x not in n[:i] + n[i + 1:]]",
    r"followed by the odd": "[x for x in n if not x & 1] + [x for x in n if x & 1]",
    r"strictly increases": "max(b - a for b in range(len(n) + 1) for a in range(b) if n[a:b] == sorted(set(n[a:b])))",
    r"largest gain": "max(max(n[i:]) - x for i, x in enumerate(n))",
    r"smaller elements": "[sorted(n[i:]).index(x) for i, x in enumerate(n)]",
    r"most frequent": "min(n, key=lambda x: (-n.count(x), x))",
    r"at least (\d+) apart": "max(sum(n[i] for i in c) for c in subsets if all(b - a >= {0} for a, b in pairwise(c)))",
    r"at most (\d+) different": "max(b - a for b in range(len(n) + 1) for a in range(b) if len(set(n[a:b])) <= {0})",
    r"choose (\d+) positions.* by (\d+)": "len([c for c in combinations(n, {0}) if sum(c) % {1} == 0])",
    r"all above (\d+)": "[sum(run) for _, run in groupby(n, lambda x: x <= {0})]",
}


def solves(pattern):
    return lambda solve: SOLVERS.append((re.compile(pattern, re.DOTALL), solve))


def rows(keys, *values):
    return [dict(zip(keys.split(), each, strict=True)) for each in values]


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
solves(r"^(\w+) is (\d+) years old, and lives in (\w+)")(
    lambda name, age, city: f"```json\n{json.dumps({'age': age, 'name': name, 'city': city})}\n```"
)
solves(r"^The (\w+) costs (\d+) euros, and (\d+) are")(lambda a, b, c: {"item": a, "euros": b, "stock": c})
solves(r"^Bus (\d+) to (\w+) leaves from bay (\d+)")(lambda a, b, c: {"bus": a, "destination": b, "bay": c})
solves(r"^Room (\d+) is booked by (\w+) for (\d+)")(lambda a, b, c: {"room": a, "guest": b, "nights": c})
solves(r"^(\w+) left a (\w+) in locker (\d+) in (\w+)")(
    lambda a, b, c, d: {"owner": a, "item": b, "locker": c, "city": d}
)
solves(r"^(\w+) got (\d+) euros from (\w+)")(lambda a, b, c: {"receiver": a, "euros_paid": b, "payer": c})
solves(r"^The train reaches (\w+) at platform (\d+). It starts in (\w+), and stops in (\w+)")(
    lambda a, b, c, d: {"destination": a, "platform": b, "origin": c, "stops_between": [d]}
)
solves(r"^(\w+) ordered a (\w+) and a (\w+),.* is (not )?paid")(
    lambda name, a, b, unpaid: {"customer": name, "ordered": [a, b], "paid": not unpaid}
)
solves(r"^The meeting in (\w+) .* to room (\d+). (\w+) leads")(lambda a, b, c: {"city": a, "room": b, "leader": c})
solves(r"^(\w+) lost to (\w+) .* by (\d+) points to (\d+)")(
    lambda a, b, c, d: {"loser": {"name": a, "points": c}, "winner": {"name": b, "points": d}}
)
solves(r"^The (\w+) now costs (\d+) euros, down from (\d+). It is (sold)?")(
    lambda a, b, c, sold: {"item": a, "new_price": b, "old_price": c, "available": not sold}
)
solves(r"^(\w+), (\d+), and (\w+), (\d+), live in (\w+) and (\w+) respectively. (\w+), (\d+)")(
    lambda a, n, b, m, x, y, c, k: {"people": rows("name age city", (a, n, x), (b, m, y), (c, k, x))}
)
solves(r"^(\w+) bought a (\w+) for (\d+) euros, .* and (\w+) a (\w+) for (\d+)")(
    lambda *found: {"purchases": rows("buyer item euros", found[:3], found[3:])}
)
solves(r"^(\w+) has (\d+) points. (\w+) has 5 more .* and (\w+) has as many")(
    lambda a, n, b, c: {"players": rows("name points", (a, n), (b, n + 5), (c, n + 5))}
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


@solves(r"^(The \w+ costs \d+ euros, the .*) List them(, the most)?")
def _prices(story, is_sorted):
    found = [(item, int(euros)) for item, euros in re.findall(r"he (\w+)(?: costs)? (\d+)", story)]
    if is_sorted:
        return {"items": rows("item euros", *sorted(found, key=lambda each: each[1], reverse=True))}
    return {"items": rows("item cents", *((item, 100 * euros) for item, euros in found))}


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
    body = next(code.format(*found.groups()) for pattern, code in CODE.items() if (found := re.search(pattern, task)))
    return (
        f"Here it is:\n```python\nimport math\nfrom itertools import *\n\ndef {name}(n):\n"
        "    subsets = [c for size in range(len(n) + 1) for c in combinations(range(len(n)), size)]\n"
        f"    return {body}\n\nif __name__ == '__main__':\n    input()\n```"
    )
