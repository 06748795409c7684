"""An effect is one class and one handler. Nothing else lists it."""

from hivelet.protocol.journal import EffectSignature
from hivelet.protocol.worker.effects import EFFECTS, Checkpoint, Commit, Progress, effect_type


async def test_every_effect_has_a_handler(bench):
    assert {*bench.gateway.effects.handlers, Checkpoint, Commit, Progress} == set(EFFECTS.values())


def test_each_kind_of_journal_entry_keeps_the_treatment_that_stored_runs_rely_on():
    def kinds(attribute, value):
        every = {*EFFECTS, "step", "try", "a2a"} - {"commit"}
        types = {kind: effect_type(EffectSignature(kind=kind, name="", digest="")) for kind in every}
        return {kind for kind, found in types.items() if getattr(found, attribute) is value}

    never_reused = {"permit", "follow", "track", "progress"}
    bookkeeping = never_reused | {"choose", "discover", "observe"}
    assert kinds("reused_by_step_retry", False) >= never_reused
    assert kinds("reused_by_run_retry", False) >= bookkeeping | {"adopt"}
    assert kinds("is_bookkeeping", True) >= bookkeeping
    assert kinds("is_part_of_model_call", True) >= {"choose", "complete", "observe"}
    assert kinds("reads_user_data", True) >= {"turns", "search", "forget", "ask"}
    assert kinds("has_side_effects", True) >= {"step", "tool", "call", "publish"}
    assert kinds("may_be_reworded", True) >= {"complete", "extend"}
    assert kinds("shown_in_history", False) >= {"permit", "choose", "observe", "follow"}
    assert kinds("ordered", True) >= {"call", "publish"}
    assert kinds("waits_within_run", True) >= {"call", "follow", "publish"}
