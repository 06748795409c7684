"""The checker of `make chaos` finds each broken promise, and takes a step that was cut short for none."""

import pytest

from tests.chaos.checker import violations

DONE = {"kind": "ledger", "state": "completed", "reason": None, "result": "b"}
GOOD = [("first", "a"), ("first", "b"), ("charge", "b"), ("second", "b"), ("second", "b")]


@pytest.mark.parametrize(
    ("run", "effects", "pods", "found"),
    [
        ({}, GOOD, [], []),
        ({"state": "failed", "reason": "OutcomeUnknown"}, GOOD[:3], [], []),
        ({"state": "lost"}, [], [], ["lost"]),
        ({"state": "stuck"}, GOOD, [], ["stuck"]),
        ({"state": "failed", "reason": "WorkerLost"}, [], [], ["failed"]),
        ({}, [*GOOD, ("charge", "b")], [], ["effect doubled"]),
        ({}, [*GOOD, ("first", "c")], [], ["step repeated"]),
        ({}, [*GOOD, ("second", "a")], [], ["step repeated", "wrong result"]),
        ({}, GOOD[:2], [], ["wrong result"]),
        ({"kind": "spender"}, [("tokens", 2_001), ("tokens", 2_000)], [], ["budget passed"]),
        ({}, GOOD, ["zombie"], ["pod left"]),
        ({}, [("start", ("first", "killed")), ("start", ("first", "alive")), *GOOD], [], []),
        ({}, [("start", ("first", "alive")), ("start", ("second", "alive")), *GOOD], [], []),
        (
            {},
            [("start", ("first", "alive")), ("start", ("first", "killed")), *GOOD],
            [],
            ["step repeated with no kill"],
        ),
    ],
)
def test_the_checker(run, effects, pods, found):
    ledger = {"runs": {"r": DONE | run}, "effects": [("r", *each) for each in effects]}
    assert [each[0] for each in violations(ledger, pods, {"killed"})] == found
