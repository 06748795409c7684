"""Defines the forms in which a model writes a plan, and turns what it wrote into a plan's tasks."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, WithJsonSchema, create_model, model_validator
from pydantic.alias_generators import to_camel

from hivelet.base.values import Json
from hivelet.capabilities.profiles import DIMENSIONS
from hivelet.resources.spec import graph
from hivelet.resources.spec.plan import PlanTask, graph_of, plan_problems

_MOST_TASKS, _MOST_IN_SEQUENCE, _MOST_ITEMS = 12, 3, 100
# Without a bound in the schema, a small model can write one text until it runs out of tokens.
_INSTRUCTION_CHARACTERS, _MISSING_CHARACTERS = 1_000, 400


class PlanPart(BaseModel):
    model_config = ConfigDict(extra="forbid", alias_generator=to_camel)


class _TaskDraft(PlanPart):
    # A small model skips every field that its schema lets it skip, and a task would then have no tools.
    model_config = ConfigDict(json_schema_extra=lambda schema: schema["required"].append("tools"))


class _Field(PlanPart):
    name: str = Field(min_length=1, max_length=64)
    type: Literal["string", "number", "boolean"]


# The schema has an `enum`, because a provider's grammar enforces that, but not the bounds of a decimal number.
_Level = Annotated[float, Field(ge=0, le=1), WithJsonSchema({"type": "number", "enum": [0.3, 0.6, 0.9]})]
_LEVELS: dict[str, Any] = dict.fromkeys(DIMENSIONS, (_Level, 0))
_Requirements: Any = create_model("Needs", __base__=PlanPart, **_LEVELS)


def _schema(output: str | None, fields: list[Json] | None) -> Json:
    """Returns the JSON Schema for a task's `output`. Strict providers cannot let a model write a schema itself."""
    types = {each["name"]: {"type": each["type"]} for each in fields or ()}
    item = {"type": "object", "properties": types, "required": list(types), "additionalProperties": False}
    if output == "list":
        return {"type": "array", "items": item if types else {"type": "string"}}
    return item if types else {"type": output} if output in ("number", "boolean") else None


def _as_text(text: str) -> str:
    """Escapes a leading `$`. The prompt does not mention references, so it is plain text."""
    return f"${text}" if text.startswith("$") else text


def is_done(review: Any) -> bool:
    """Returns whether a review finds the goal met. A small model says that nothing is missing, and still sets false."""
    return bool(review.done or review.missing.lower().strip(" .") in ("nothing", "none"))


@dataclass(frozen=True)
class PlanForm:
    """Builds the type of a planner's reply, for one swarm and one round."""

    is_sequence: bool
    """Whether the plan is a plain list of steps, which a small model can still write."""
    agents: Mapping[str, str]
    zombie_tools: list[str] | None
    lists: list[str]
    """The keys of the run's input whose values are lists."""
    earlier: Mapping[str, Json]
    """What the planner is told of each task of the earlier rounds, by id."""
    waiting: list[str]
    """The ids of the tasks that have not started, because they depend on one that failed."""

    def reply_type(self) -> type[Any]:
        def check(draft: Any) -> Any:
            plan = self.plan_of(draft)
            usable = [id for id, each in self.earlier.items() if not each["error"] or each["task"].get("onError")]
            if problems := plan_problems(plan, self.agents, self.zombie_tools, [*usable, *self.waiting]):
                raise ValueError(" ".join(problem.message for problem in problems[:5]))
            zombies = {id: each["task"] for id, each in self.earlier.items()} | {each.id: each.plain() for each in plan}
            for task in plan:
                source = zombies.get(task.for_each[1:].partition(".")[0], {}) if isinstance(task.for_each, str) else {}
                if source and not (source.keys() & {"agent", "forEach"} or source.get("output", {}).get("items")):
                    raise ValueError(f'`{task.id}` has `forEach`, so give `{source["id"]}` "output": "list".')
            return draft

        most = _MOST_IN_SEQUENCE if self.is_sequence else _MOST_TASKS
        fields: dict[str, Any] = {}
        if self.earlier:
            fields = {"missing": (str, Field(max_length=_MISSING_CHARACTERS)), "done": (bool, ...)}
        task: Any = self._task_type()
        fields["tasks"] = (list[task], Field(min_length=0 if self.earlier else 1, max_length=most))
        validators: dict[str, Any] = {"check": model_validator(mode="after")(check)}
        return create_model(
            "Review" if self.earlier else "Plan", __base__=PlanPart, __validators__=validators, **fields
        )

    def _task_type(self) -> type[PlanPart]:
        fields: dict[str, Any] = {}
        if not self.is_sequence:
            fields["id"] = (str, Field(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_-]{0,39}$"))
        fields["instruction"] = (str, Field(min_length=1, max_length=_INSTRUCTION_CHARACTERS))
        if self.agents:
            member: Any = Literal[tuple(self.agents)]
            fields["agent"] = (member, ...) if self.zombie_tools is None else (member | None, None)
        if self.zombie_tools is not None:
            tool: Any = Literal[tuple(self.zombie_tools)] if self.zombie_tools else str
            fields["tools"] = (list[tool], Field([], max_length=len(self.zombie_tools)))
            fields["requires"] = (_Requirements | None, None)
        if not self.is_sequence:
            fields["depends_on"] = (list[str], Field([], max_length=_MOST_TASKS))
            fields["for_each"] = (Annotated[list[str], Field(max_length=_MOST_ITEMS)] | str | None, None)
            fields["on_error"] = (Literal["fail", "continue"], "fail")
            if self.zombie_tools is not None:
                fields["output"] = (Literal["text", "number", "boolean", "list"], "text")
                fields["fields"] = (list[_Field], Field([], max_length=20))
        return create_model("Task", __base__=_TaskDraft if self.zombie_tools else PlanPart, **fields)

    def plan_of(self, draft: Any) -> list[PlanTask]:
        if self.earlier and is_done(draft):
            return []
        written = [task.model_dump(by_alias=True, exclude_none=True) for task in draft.tasks]
        needed = {id for each in written for id in each.get("dependsOn", ()) if id not in self.earlier}
        # A small model lists a task twice when it wants another try, which would repeat whatever that task does.
        work = [{**each, "id": None, "onError": None} for each in written] if self.earlier else []
        written = [
            each
            for n, each in enumerate(written)
            if each.get("id") in needed or not (self._repeats(each) or (work and work[n] in work[:n]))
        ]
        written = self._in_sequence(written) if self.is_sequence else self._with_new_ids(written)
        plan = [PlanTask.model_validate(self._task(fields)) for fields in written]
        # A type is for the task that reads the result. On the answer itself, it would turn a sentence into `true`.
        ends = graph.ends(graph_of(plan))
        return [task.model_copy(update={"output": None}) if task.id in ends else task for task in plan]

    def redone(self, plan: list[PlanTask]) -> dict[str, str]:
        """Maps the id of each finished task that the plan does again to the id of the task that does."""
        by_work = {(task.instruction, task.agent): task.id for task in plan}
        finished = (each["task"] for each in self.earlier.values() if not each["error"])
        return {
            task["id"]: new
            for task in finished
            if (new := by_work.get((task["instruction"], task.get("agent")))) and "forEach" not in task
        }

    def _repeats(self, written: Json) -> bool:
        """Returns whether a task is a finished one listed again, although nothing shows that to have gone wrong."""
        for done in self.earlier.values():
            task, calls = done["task"], done["calls"]
            went_well = all(each.endswith("(succeeded)") for each in calls) and bool(calls or not task.get("tools"))
            is_same = (task["instruction"], task.get("agent")) == (
                _as_text(written["instruction"]),
                written.get("agent"),
            )
            needs_more = any({*written.get(key, ())} - {*task.get(key, ())} for key in ("tools", "dependsOn"))
            is_same &= written.get("id") == task["id"] or not ("forEach" in task or written.get("forEach"))
            if is_same and went_well and not (needs_more or done["error"] or done["outdated"]):
                return True
        return False

    def _in_sequence(self, written: list[Json]) -> list[Json]:
        """Numbers the steps on from the last that completed, so that the first takes the place of one that failed."""
        before = [id for id, each in self.earlier.items() if not each["error"]]
        ids = [id for number in range(len(before) + len(written)) if (id := f"step{number + 1}") not in before]
        return [{**each, "id": ids[n], "dependsOn": [*before, *ids[:n]]} for n, each in enumerate(written)]

    def _with_new_ids(self, written: list[Json]) -> list[Json]:
        """Renames a task that has the id of a completed one. The planner wants a better result than that one gave."""
        taken, names = {*self.earlier, *(each["id"] for each in written)}, dict[str, str]()
        for id in (each["id"] for each in written):
            if id in self.earlier and not self.earlier[id]["error"]:
                names[id] = next(name for n in range(2, len(taken) + 2) if (name := f"{id}-{n}") not in taken)
        for each in written:
            others = {old: name for old, name in names.items() if old != each["id"]}
            each["dependsOn"] = [others.get(id, id) for id in each["dependsOn"]]
            if isinstance(each.get("forEach"), str):
                each["forEach"] = others.get(each["forEach"], each["forEach"])
            each["id"] = names.get(each["id"], each["id"])
        return written

    def _task(self, fields: Json) -> Json:
        fields["instruction"] = _as_text(fields["instruction"])
        fields |= {"tools": list(dict.fromkeys(fields["tools"]))} if "tools" in fields else {}
        fields["output"] = _schema(fields.pop("output", None), fields.pop("fields", None))
        fields["requires"] = {name: level for name, level in fields.pop("requires", {}).items() if level} or None
        fields["onError"] = "continue" if fields.get("onError") == "continue" else None
        if isinstance(items := fields.pop("forEach", None), list):
            fields["forEach"] = list(map(_as_text, items)) or None
        elif items:
            fields["forEach"] = f"$input.{items}" if items in self.lists else f"${items}.result"
            if fields["forEach"] != f"$input.{items}" and items not in fields["dependsOn"]:
                fields["dependsOn"] = [*fields["dependsOn"], items]
        if "agent" in fields:
            # A member has the tools, the model and the form of result of its own manifest.
            return {name: value for name, value in fields.items() if name not in ("tools", "requires", "output")}
        return fields
