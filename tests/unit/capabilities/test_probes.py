"""The probes and their statistics, with no server."""

import contextlib
import io
import json

import pytest

from hivelet.capabilities.measurement import Measurement, Tally
from hivelet.capabilities.probes import PROBES, SUITE, is_unchanged
from hivelet.capabilities.replies import python_in
from tests.support.servers.oracle import always_right


def answered(sample):
    """What the check gets, of the right reply."""
    reply = always_right({"messages": [{"content": sample.prompt}]})
    if sample.tools:
        return [call["function"] for call in reply["tool_calls"]]
    if not sample.harness:
        return reply if isinstance(reply, str) else json.dumps(reply)
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(f"{python_in(reply)}\n{sample.harness}", {"__name__": "reply"})
    return printed.getvalue()


@pytest.mark.parametrize("probe", PROBES, ids=lambda probe: probe.id)
def test_samples_differ_and_only_their_own_answers_pass(probe):
    samples = [probe.sample(0, index) for index in range(40)]
    answers = list(map(answered, samples))
    assert [sample.prompt for sample, answer in zip(samples, answers, strict=True) if not sample.check(answer)] == []
    assert sum(sample.check(answer) for sample, answer in zip(samples[1:], answers, strict=False)) <= 4
    assert not any(
        sample.check(wrong) for sample in samples for wrong in ([[]] if sample.tools else ["", sample.prompt[:-60]])
    )
    assert len({(sample.prompt, sample.harness) for sample in samples}) >= 25
    assert probe.sample(0, 3).prompt == samples[3].prompt
    assert [probe.sample(1, index).prompt for index in range(3)] != [sample.prompt for sample in samples[:3]]


def test_a_sure_probe_stops_early_and_hard_probes_weigh_most():
    measurement = Measurement(profile="m", dimensions=["reasoning"])
    while coming := measurement.next_batch():
        probe, indices = coming
        right = {"easy": lambda _: 1, "medium": lambda index: index % 2, "hard": lambda _: 0}[probe.difficulty]
        measurement = measurement.with_results(probe, [Tally(successes=right(index), n=1) for index in indices])
    assert [(each["successes"], each["n"]) for each in measurement.results()] == [(10, 10), (20, 40), (0, 10)]
    (score,) = measurement.scores().values()
    assert (score.mean, measurement.progress) == (pytest.approx(1 / 3, abs=1e-4), 1)
    assert 0.25 < score.low < score.mean < score.high < 0.5


def test_only_the_samples_of_unchanged_probes_outlast_an_upgrade():
    stale = {probe.dimension for probe in PROBES if not is_unchanged(probe.id, 1)}
    assert stale == {"code_generation", "structured_output"}
    assert not any(is_unchanged(probe.id, SUITE + 1) for probe in PROBES)
    assert all(is_unchanged(probe.id, SUITE) for probe in PROBES)
