"""Promise 1, judged only by what callers and the outside world saw."""

from collections import Counter, defaultdict

TOKENS = 4_000


def violations(ledger, pods_left, killed):
    """`ledger` has each accepted run's `kind`, `state`, `reason` and `result`, and the world's `effects` in order.

    `killed` has the names of the pods whose process was killed.
    """
    effects = defaultdict(list)
    for run, what, value in ledger["effects"]:
        effects[run].append((what, value))
    found = [("pod left", name) for name in pods_left]
    for id, run in ledger["runs"].items():
        found += [(wrong, id, run, effects[id]) for wrong in _of_run(run, effects[id], killed)]
    return found


def spend_differs(ledger, usage):
    """Compares `hivelet usage` with the provider's count. The use of a call that died with its gateway is not known."""
    used = [value for _, what, value in ledger["effects"] if what == "tokens"]
    counted = {"calls": len(used), "tokens": sum(used)}
    wrong = usage["tokens"] != usage["calls"] * used[0]
    for name, amount in counted.items():
        wrong |= not usage[name] <= amount <= usage[name] + usage[f"unconfirmed_{name}"]
    print(f"The provider counted {counted}, and the ledger has {usage}.")
    return wrong


def _repeats_a_step(effects, killed):
    """Each start of a step names its pod. Every one but a step's last must have been in a pod that was killed."""
    pods = defaultdict(list)
    for step, pod in (value for what, value in effects if what == "start"):
        pods[step].append(pod)
    return any(pod not in killed for each in pods.values() for pod in each[:-1])


def _of_run(run, effects, killed):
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
    if _repeats_a_step(effects, killed):
        yield "step repeated with no kill"
    # After a kill, a step may run again until it is finished. Once something has used its value, it is.
    used = [index for index, (what, _) in enumerate(effects) if what in ("charge", "second")]
    values = {effects[index][1] for index in used}
    if len(values) > 1 or (used and "first" in (what for what, _ in effects[used[0] :])):
        yield "step repeated"
    if run["state"] == "completed" and run["kind"] != "spender" and (not counts["charge"] or values != {run["result"]}):
        yield "wrong result"
