"""Promise 1, judged only by what callers and the outside world saw."""

from collections import Counter, defaultdict

TOKENS = 4_000


def violations(ledger, pods_left):
    """`ledger` has each accepted run's `kind`, `state`, `reason` and `result`, and the world's `effects` in order."""
    effects = defaultdict(list)
    for run, what, value in ledger["effects"]:
        effects[run].append((what, value))
    found = [("pod left", name) for name in pods_left]
    for id, run in ledger["runs"].items():
        found += [(wrong, id, run, effects[id]) for wrong in _of_run(run, effects[id])]
    return found


def _of_run(run, effects):
    counts = Counter(what for what, _ in effects)
    if run["state"] in ("lost", "stuck"):
        yield run["state"]
    # A call that dies with its gateway is reported as unknown. No other failure is the caller's to expect.
    elif run["state"] != "completed" and run["reason"] != "OutcomeUnknown":
        yield "failed"
    if counts["charge"] > 1:
        yield "effect doubled"
    if sum(value for what, value in effects if what == "tokens") > TOKENS:
        yield "budget passed"
    # A step may run again until it is finished. Once something has used its value, it is.
    used = [index for index, (what, _) in enumerate(effects) if what in ("charge", "second")]
    values = {effects[index][1] for index in used}
    if len(values) > 1 or (used and "first" in (what for what, _ in effects[used[0] :])):
        yield "step repeated"
    if run["state"] == "completed" and run["kind"] != "spender" and (not counts["charge"] or values != {run["result"]}):
        yield "wrong result"
