"""Defines the request with which a task gets the files of one of its agent's skills."""

from typing import Any, Literal

from hivelet.protocol.worker.effects import Effect, TracedCall, traced_around
from hivelet.resources.spec.tools import READ_SKILL


class OpenSkill(Effect):
    """Asks for permission to call `read_skill`. The answer is the skill's archive, as one of the run's files."""

    op: Literal["skill"] = "skill"
    args: dict[str, Any]
    """The arguments of `read_skill`, whose `id` names the skill."""

    is_bookkeeping = True
    reused_by_step_retry = False
    reused_by_run_retry = False
    shown_in_history = False

    def traced_call(self) -> TracedCall:
        return traced_around(self.key, READ_SKILL, self.args)
