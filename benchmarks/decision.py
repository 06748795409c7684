"""How long the guardian takes over one action when 100 rules apply to it."""

import statistics
import time

from hivelet.base.values import as_text
from hivelet.guardian.audit import AuditRecord
from hivelet.guardian.decisions import Actor, decide, refuse_tool
from hivelet.guardian.facts import RunFacts
from hivelet.guardian.grants import CallerInfo, Grant
from hivelet.guardian.policy import Policy
from hivelet.resources.kinds.policy import PolicyRule, PolicySpec
from hivelet.resources.spec.tools import traits

ROUNDS = 20_000
CONDITIONS = [
    'tool == "crm/refund" && args.amount > {n}000',
    'run.tainted && tool.startsWith("mail{n}/")',
    '"contractors-{n}" in caller.groups && !object.readOnly',
    'has(args.invoice) && args.invoice in ["X-{n}", "Y-{n}"]',
    'text.matches("card-{n}-[0-9]+")',
]


def main() -> None:
    rules = [
        PolicyRule(name=f"rule-{n}", actions=["tool"], when=CONDITIONS[n % len(CONDITIONS)].format(n=n), effect="deny")
        for n in range(1, 101)
    ]
    policy = Policy({"house": PolicySpec(rules=rules)})
    actor = Actor(
        "support", Grant(tools=["crm/*"]), CallerInfo(name="ann", groups=["staff"]), RunFacts(id="run"), 10, 60
    )
    tool, times = "crm/refund", []
    for number in range(ROUNDS):
        args = {"invoice": f"A-{number}", "amount": number % 100}
        start = time.perf_counter()
        facts = actor.facts("tool", tool=tool, args=args, text=as_text(args), object=traits(tool, []).plain())
        record = AuditRecord.of(facts, refuse_tool(tool, actor) or decide(facts, actor, policy))
        times.append((time.perf_counter() - start) * 1000)
        assert record.outcome == "allow"
    median, p99 = statistics.median(times), statistics.quantiles(times, n=100)[-1]
    print(f"A decision over {len(rules)} rules: median {median:.2f} ms, p99 {p99:.2f} ms, {ROUNDS} rounds.")


if __name__ == "__main__":
    main()
