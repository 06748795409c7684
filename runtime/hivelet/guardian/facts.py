"""What a rule sees of an action. Each part is empty where it does not apply."""

from typing import Any

from pydantic import ConfigDict, Field

from hivelet.resources.base import Model
from hivelet.resources.kinds.policy import ActionName


class CallerFacts(Model):
    name: str = Field("", description="Who started the run or, for `admit`, who writes the manifest.")
    groups: list[str] = Field([], description="That caller's groups.")
    chain: list[str] = Field([], description="The agents between the caller and `agent`, the first one first.")


class RunFacts(Model):
    id: str = Field("", description="The run's id.")
    namespace: str = Field("default", description="Its namespace or, for `admit`, the manifest's.")
    user: str = Field("", description="The `metadata.user` of its message. The caller chooses it.")
    tainted: bool = Field(False, description="Whether the acting task has read from an untrusted source.")
    depth: int = Field(0, description="The acting task's level. The root's is 0.")
    tokens: int = Field(0, description="The tokens that the run has used.")
    usd: float = Field(0, description="What they have cost.")


class ModelFacts(Model):
    profile: str = Field("", description="The CapabilityProfile's name.")
    name: str = Field("", description="Its LiteLLM name.")


class PlanFacts(Model):
    model_config = ConfigDict(allow_inf_nan=True)

    tasks: list[dict[str, Any]] = Field([], description="Its tasks, as in a Run.")
    tools: list[str] = Field([], description="Its zombies' tools. For `plan` and `spawn`, each `*` is spelt out.")
    agents: list[str] = Field([], description="The members that it calls.")
    models: list[str] = Field([], description="The profiles that its zombies' and members' manifests may use.")
    declared: bool = Field(False, description="Whether the run's caller wrote it, and not an agent or a model.")
    max_usd: float = Field(0, description="The most that it can cost. It is infinite when no budget bounds it.")


class Facts(Model):
    action: ActionName = Field(description="Such as `tool`.")
    caller: CallerFacts = CallerFacts()
    agent: str = Field("", description="Who acts, as `AGENT` or `SWARM/ROLE`. For `run` and `admit`, its target.")
    tool: str = Field("", description="For `tool`, and for `spawn` of a task with no model: such as `crm/refund`.")
    args: dict[str, Any] = Field({}, description="A tool's arguments, an event's data, or else the request's input.")
    text: str = Field("", description="The request's text, all of a model's messages, or a tool's arguments as JSON.")
    plan: PlanFacts = PlanFacts()
    model: ModelFacts = ModelFacts()
    object: dict[str, Any] = Field(
        {},
        description="For `admit`, the manifest. For `run` and `call`, the target's `kind`, `name` and `task`. "
        "For `tool`, its `readOnly`, `idempotent` and `untrusted`. "
        "For `publish`, the event's type as `name`, its `subject`, and the `subscribers` that would get a task.",
    )
    run: RunFacts = RunFacts()

    @property
    def subject(self) -> str:
        """What the action is done to, in a word."""
        if self.action == "admit":
            return f"{self.object.get('kind')}/{self.object.get('metadata', {}).get('name')}"
        return str(self.tool or self.object.get("name") or self.model.profile)


def fields() -> dict[str, list[str]]:
    """The variables whose fields are fixed."""
    kinds = {name: field.annotation for name, field in Facts.model_fields.items()}
    return {
        name: [field.alias or "" for field in kind.model_fields.values()]
        for name, kind in kinds.items()
        if isinstance(kind, type) and issubclass(kind, Model)
    }
