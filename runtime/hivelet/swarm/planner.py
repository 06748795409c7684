"""Implements the built-in planner. A model writes a plan, under a schema that lists the swarm's members and tools."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, WithJsonSchema, create_model, model_validator
from pydantic.alias_generators import to_camel

from hivelet.base.values import Json, as_text
from hivelet.capabilities.profiles import DIMENSIONS
from hivelet.errors import NO_VALID_REPLY, HiveletError, Reason
from hivelet.protocol.journal import Outcome
from hivelet.protocol.transcript import Message
from hivelet.resources.spec.plan import PlanTask, plan_problems
from hivelet.sdk.context import Context
from hivelet.sdk.llm.loop import AgentLoop
from hivelet.sdk.llm.model_chain import ModelChain
from hivelet.sdk.llm.outputs import Output
from hivelet.sdk.llm.results import ToolResults
from hivelet.sdk.runtime.attempt import Attempt
from hivelet.sdk.tools.built_in import TOOLS

_MOST_TASKS = 12
_MOST_IN_SEQUENCE = 3
# Without a bound in the schema, a small model can write one instruction until it runs out of tokens.
_INSTRUCTION_CHARACTERS = 1_000
_LISTED_FILES = 50
_REMOTE = "A tool of a remote server. With `*`, all whose names start so."
_SYSTEM = """You plan work for a team. Split the goal into as few tasks as it needs: one is often enough.
A task's worker sees the goal, its own `instruction`, and the results of the tasks before it.
The last task gives the answer. Reply with JSON alone."""
_REQUIRES_PROMPT = (
    "Give each task of a general worker `requires`: what its model needs, as 0.3 (a little), 0.6 (a fair amount) or "
    "0.9 (a lot). The cheapest model that has this gets the task, so name only what the task needs, out of: "
)
_REQUIRES_HINT = (
    "`contextSpan` is for looking up a fact in a long text, and never for summing one up. "
    'For example: "requires": {"instructionFollowing": 0.3, "reasoning": 0.6}.'
)
_GRAPH = """Each task has a short `id`, and `dependsOn` lists the ids of earlier tasks whose results it needs.
Tasks that do not depend on each other run at the same time.

Goal: Describe a rainbow.
{"tasks": [{"id": "describe", "instruction": "Describe a rainbow.", "dependsOn": []}]}

Goal: Invent a shop's name, then write its slogan.
{"tasks": [{"id": "name", "instruction": "Invent a name for a shop.", "dependsOn": []}, \
{"id": "slogan", "instruction": "Write a slogan for that shop.", "dependsOn": ["name"]}]}"""
_SEQUENCE = """The tasks run one after another.

Goal: Describe a rainbow.
{"tasks": [{"instruction": "Describe a rainbow."}]}"""


class _DraftPlan(BaseModel):
    model_config = ConfigDict(extra="forbid", alias_generator=to_camel)


# The schema has an `enum`, because a provider's grammar enforces that, but not the bounds of a decimal number.
_Level = Annotated[float, Field(ge=0, le=1), WithJsonSchema({"type": "number", "enum": [0.3, 0.6, 0.9]})]
_LEVELS: dict[str, Any] = dict.fromkeys(DIMENSIONS, (_Level, 0))
_Requirements: Any = create_model("Needs", __base__=_DraftPlan, **_LEVELS)


class _PlanRequest(_DraftPlan):
    text: str
    input: dict[str, Any]
    instructions: str
    agents: dict[str, str]
    zombie_tools: list[str] | None
    files: list[str]

    def system(self, shape: str) -> str:
        paragraphs = [_SYSTEM]
        if self.agents:
            members = "\n".join(f"- {name}: {description}" for name, description in self.agents.items())
            paragraphs.append(f"Set a task's `agent` to have it done by one of these:\n{members}")
        if self.zombie_tools is not None and self.agents:
            paragraphs.append("A task with no `agent` gets a general worker.")
        if self.zombie_tools:
            tools = "\n".join(
                f"- {name}: {TOOLS[name].__doc__ if name in TOOLS else _REMOTE}" for name in self.zombie_tools
            )
            paragraphs.append(f"List in `tools` just what a general worker needs for its task:\n{tools}")
        if self.zombie_tools is not None:
            paragraphs.append(f"{_REQUIRES_PROMPT}{', '.join(map(to_camel, DIMENSIONS))}. {_REQUIRES_HINT}")
        return "\n\n".join(filter(None, [*paragraphs, self.instructions, shape]))

    def prompt(self) -> str:
        paragraphs = [f"Input: {as_text(self.input)[:4000]}"] if self.input else []
        if self.files:
            paragraphs.append(f"{len(self.files)} files in inputs/: {', '.join(self.files[:_LISTED_FILES])}")
        return "\n\n".join([*paragraphs, f"Goal: {self.text or 'Follow your instructions.'}"])

    def reply_type(self, *, sequence: bool) -> type[Any]:
        fields: dict[str, Any] = {}
        if not sequence:
            fields["id"] = (str, Field(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_-]{0,29}$"))
        fields["instruction"] = (str, Field(min_length=1, max_length=_INSTRUCTION_CHARACTERS))
        if self.agents:
            member: Any = Literal[tuple(self.agents)]
            fields["agent"] = (member, ...) if self.zombie_tools is None else (member | None, None)
        if self.zombie_tools is not None:
            tool: Any = Literal[tuple(self.zombie_tools)] if self.zombie_tools else str
            fields["tools"] = (list[tool], Field([], max_length=len(self.zombie_tools)))
            fields["requires"] = (_Requirements | None, None)
        if not sequence:
            fields["depends_on"] = (list[str], Field([], max_length=_MOST_TASKS))
        task = create_model("Task", __base__=_DraftPlan, **fields)
        most = _MOST_IN_SEQUENCE if sequence else _MOST_TASKS

        def check(draft: Any) -> Any:
            if problems := plan_problems(_plan_of(draft), self.agents, self.zombie_tools):
                raise ValueError(" ".join(problem.message for problem in problems[:5]))
            return draft

        validators: dict[str, Any] = {"check": model_validator(mode="after")(check)}
        tasks = Annotated[list[task], Field(min_length=1, max_length=most)]
        return create_model("Plan", __base__=_DraftPlan, __validators__=validators, tasks=(tasks, ...))


def _plan_of(draft: Any) -> list[PlanTask]:
    plan = []
    for number, task in enumerate(draft.tasks, 1):
        fields = task.model_dump(by_alias=True, exclude_none=True)
        if "id" not in fields:
            fields |= {"id": f"step{number}", "dependsOn": [f"step{earlier}" for earlier in range(1, number)]}
        if "agent" in fields:
            # A member has the tools and the model of its own manifest.
            fields = {name: value for name, value in fields.items() if name not in ("tools", "requires")}
        elif requirements := {name: level for name, level in fields.pop("requires", {}).items() if level}:
            fields["requires"] = requirements
        if fields["instruction"].startswith("$"):
            # The prompt does not mention references, so a leading `$` is plain text and must be escaped.
            fields["instruction"] = "$" + fields["instruction"]
        plan.append(PlanTask.model_validate(fields))
    return plan


async def _plan(attempt: Attempt) -> list[Json]:
    request, chain = _PlanRequest.model_validate(attempt.task_input.input), await ModelChain.of(attempt.journal, None)
    failure, no_tools = None, await Context(attempt)._tools.toolbox([])
    # A small model that cannot get dependencies right can still list the tasks in order.
    for shape in (_SEQUENCE,) if chain.gaps.keys() & {"planning", "reasoning"} else (_GRAPH, _SEQUENCE):
        system, goal = Message.of("system", request.system(shape)), Message.of("user", request.prompt())
        output = Output(request.reply_type(sequence=shape is _SEQUENCE))
        try:
            results = ToolResults(attempt.journal, attempt.workspace, [], runs_code=False)
            draft = await AgentLoop(
                chain, [system], goal, no_tools, output, False, results, attempt.task_config.turns
            ).answer()
            return [task.plain() for task in _plan_of(draft)]
        except HiveletError as error:
            if error.reason not in NO_VALID_REPLY:
                raise
            failure = failure or error.message
    raise HiveletError(Reason.INVALID_PLAN, f"{failure} Use a stronger model, or give the Run a `plan`.")


async def handle(attempt: Attempt) -> Outcome:
    """Writes a plan for the orchestrator's request, and returns its tasks as the outcome's value."""
    return Outcome(value=await _plan(attempt))
