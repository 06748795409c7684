"""A swarm's run that probes a model. The calls are the orchestrator's, and each program gets a zombie."""

import asyncio
import re

from hivelet.capabilities.measurement import Measurement, Tally
from hivelet.capabilities.probes import Probe
from hivelet.capabilities.probes.samples import Sample
from hivelet.capabilities.replies import python_in
from hivelet.errors import HiveletError, Reason
from hivelet.protocol.journal import Outcome
from hivelet.protocol.tasks import TaskInput
from hivelet.protocol.transcript import Message, ModelReply
from hivelet.protocol.worker.effects import Complete, Progress, SubmitPlan
from hivelet.resources.spec import graph
from hivelet.resources.spec.choice import Candidate
from hivelet.sdk.runtime.attempt import Attempt
from hivelet.sdk.runtime.failures import describe

_PROGRAM_SECONDS = 10
_PROGRAMS_FAULT = (Reason.TOOL_ERROR, Reason.TOO_LARGE, "OOMKilled")
_NO_REPLY = (Reason.EMPTY_REPLY, Reason.MAX_TOKENS, Reason.MODEL_REFUSED)
_NO_TOOLS = re.compile(r"not support.{0,40}tool|tool.{0,40}not support", re.IGNORECASE)


class _Prober:
    def __init__(self, attempt: Attempt, profile: str) -> None:
        self._journal, self._plan = attempt.journal, attempt.task_input.plan or []
        # With no gaps, the model gets no help. With no other candidate, none answers in its place.
        self._models = [Candidate(profile=profile)]
        self._programs = 0

    async def ask(self, probe: Probe, sample: Sample) -> ModelReply | Tally:
        """Gives a tally of one wrong reply where the model is up, and gave none."""
        asked = {"messages": [Message.of("user", sample.prompt)], "tools": [each["function"] for each in sample.tools]}
        try:
            outcome = await self._journal.remote(Complete, probe.id, sample.prompt, models=self._models, **asked)
        except HiveletError as error:
            too_long = probe.shares_text and error.reason == Reason.TOO_LARGE
            if too_long or error.reason in _NO_REPLY or (sample.tools and _NO_TOOLS.search(error.message)):
                return Tally(n=1, cut=error.reason == Reason.MAX_TOKENS)
            raise
        return ModelReply.stored(outcome.value)

    async def _is_right(self, sample: Sample, reply: Message) -> bool:
        if not sample.harness:
            return sample.check([call.model_dump() for call in reply.calls] if sample.tools else reply.text)
        if (code := python_in(reply.text)) is None:
            return False
        # A module of its own, so that its `__main__` block does not run, and its `__future__` imports do.
        program = f"scope = {{'__name__': 'reply'}}\nexec({code!r}, scope)\nexec({sample.harness!r}, scope)\n"
        task_input = TaskInput(
            input={"tool": "run_python", "arguments": {"code": program, "seconds": _PROGRAM_SECONDS}}
        )
        self._programs += 1
        try:
            outcome = await self._journal.call(self._plan[0].id, task_input, planned=True, index=self._programs - 1)
        except HiveletError as error:
            if error.reason in _PROGRAMS_FAULT:
                return False
            raise
        return sample.check(outcome.value["stdout"])

    async def batch(self, probe: Probe, samples: list[Sample], parallel: int) -> list[Tally]:
        slots = asyncio.Semaphore(1 if probe.shares_text else parallel)

        async def ask(sample: Sample) -> ModelReply | Tally:
            async with slots:
                return await self.ask(probe, sample)

        replies = await graph.all_or_nothing([asyncio.create_task(ask(sample)) for sample in samples])
        return [await self._tally(sample, reply) for sample, reply in zip(samples, replies, strict=True)]

    async def _tally(self, sample: Sample, reply: ModelReply | Tally) -> Tally:
        if isinstance(reply, Tally):
            return reply
        right = await self._is_right(sample, reply.message)
        return Tally(successes=right, n=1, seconds=reply.seconds, cut=reply.cut and not right)


async def measure(attempt: Attempt, batches: int) -> Outcome:
    """The value is the measurement so far, after a failure too, so that another run can go on from it."""
    measurement, journal = Measurement.model_validate(attempt.task_input.input), attempt.journal
    prober = _Prober(attempt, measurement.profile)
    try:
        if plan := attempt.task_input.plan:
            await journal.remote(SubmitPlan, "plan", None, plan=plan)
        while batches and (coming := measurement.coming()):
            (probe, indices), batches = coming, batches - 1
            await journal.remote(Progress, "progress", None, text=f"{measurement.progress:.0%}, at {probe.id}")
            samples = [probe.sample(measurement.seed, index) for index in indices]
            measurement = measurement.with_results(probe, await prober.batch(probe, samples, measurement.parallel))
    except HiveletError as error:
        return Outcome(value=measurement.model_dump(), error=describe(error))
    return Outcome(value=measurement.model_dump())
