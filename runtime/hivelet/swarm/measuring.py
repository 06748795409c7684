"""Runs the probes that measure a model. The orchestrator makes the model calls, and a zombie runs each program."""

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
_PROGRAM_FAILURES = (Reason.TOOL_ERROR, Reason.TOO_LARGE, "OOMKilled")
_NO_REPLY = (Reason.EMPTY_REPLY, Reason.MAX_TOKENS, Reason.MODEL_REFUSED)
_NO_TOOLS = re.compile(r"not support.{0,40}tool|tool.{0,40}not support", re.IGNORECASE)


class _Prober:
    def __init__(self, attempt: Attempt, profile: str) -> None:
        self._journal, self._plan = attempt.journal, attempt.task_input.plan or []
        # The candidate has no gaps, so it gets no reinforcement. It is the only one, so there is no fallback either.
        self._models = [Candidate(profile=profile)]
        self._programs = 0

    async def ask(self, probe: Probe, sample: Sample) -> ModelReply | Tally:
        """Returns the model's reply. If the model is reachable but gives no reply, returns a tally of one failure."""
        asked = {"messages": [Message.of("user", sample.prompt)], "tools": [each["function"] for each in sample.tools]}
        try:
            outcome = await self._journal.remote(
                Complete, probe.id, sample.prompt, models=self._models, reply_schema=sample.schema, **asked
            )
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
        # The code runs as its own module, so that its `__main__` block is skipped and its `__future__` imports work.
        program = f"scope = {{'__name__': 'reply'}}\nexec({code!r}, scope)\nexec({sample.harness!r}, scope)\n"
        task_input = TaskInput(
            input={"tool": "run_python", "arguments": {"code": program, "seconds": _PROGRAM_SECONDS}}
        )
        self._programs += 1
        try:
            outcome = await self._journal.call(self._plan[0].id, task_input, planned=True, index=self._programs - 1)
        except HiveletError as error:
            if error.reason in _PROGRAM_FAILURES:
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
    """Runs up to `batches` batches of samples, and returns the measurement so far as the outcome's value.

    The value is set after a failure too, so that another run can continue from it.
    """
    measurement, journal = Measurement.model_validate(attempt.task_input.input), attempt.journal
    prober = _Prober(attempt, measurement.profile)
    try:
        if plan := attempt.task_input.plan:
            await journal.remote(SubmitPlan, "plan", None, plan=plan)
        while batches and (batch := measurement.next_batch()):
            (probe, indices), batches = batch, batches - 1
            await journal.remote(Progress, "progress", None, text=f"{measurement.progress:.0%}, at {probe.id}")
            samples = [probe.sample(measurement.seed, index) for index in indices]
            measurement = measurement.with_results(probe, await prober.batch(probe, samples, measurement.parallel))
    except HiveletError as error:
        return Outcome(value=measurement.model_dump(), error=describe(error))
    return Outcome(value=measurement.model_dump())
