"""Defines the facts that a rule sees about an action. A fact is empty when it does not apply to the action."""

from typing import Any

from pydantic import ConfigDict, Field

from hivelet.resources.base import Model
from hivelet.resources.kinds.policy import ActionName


class CallerFacts(Model):
    name: str = Field("", description="The caller who started the run. For `admit`, the user who writes the manifest.")
    groups: list[str] = Field([], description="The caller's groups.")
    chain: list[str] = Field(
        [], description="The agents between the caller and `agent`, starting with the one that the caller asked."
    )


class RunFacts(Model):
    id: str = Field("", description="The run's id.")
    namespace: str = Field("default", description="The run's namespace. For `admit`, the manifest's namespace.")
    user: str = Field("", description="The `metadata.user` of the message that started the run. The caller chooses it.")
    tainted: bool = Field(False, description="Whether the acting task has read from an untrusted source.")
    depth: int = Field(0, description="The depth of the acting task in the run. The root task has depth 0.")
    tokens: int = Field(0, description="The number of tokens that the run has used.")
    usd: float = Field(0, description="The cost of those tokens, in US dollars.")


class ModelFacts(Model):
    profile: str = Field("", description="The CapabilityProfile's name.")
    name: str = Field("", description="The model's LiteLLM name.")
    shared: bool = Field(False, description="Whether the profile is one that the platform shares.")


class PlanFacts(Model):
    model_config = ConfigDict(allow_inf_nan=True)

    tasks: list[dict[str, Any]] = Field([], description="The plan's tasks, in the form that they have in a Run.")
    tools: list[str] = Field(
        [], description="The tools of the plan's zombies. For `plan` and `spawn`, each `*` is expanded."
    )
    agents: list[str] = Field([], description="The members that the plan calls.")
    models: list[str] = Field(
        [], description="The profiles that the plan's zombies and members may use, according to their manifests."
    )
    declared: bool = Field(
        False, description="Whether the run's caller wrote the plan, rather than an agent or a model."
    )
    max_usd: float = Field(
        0, description="The most that the plan can cost, in US dollars. It is infinite if no budget limits it."
    )


class Facts(Model):
    action: ActionName = Field(description="The kind of action, such as `tool`.")
    caller: CallerFacts = CallerFacts()
    agent: str = Field(
        "", description="The acting agent, as `AGENT` or `SWARM/ROLE`. For `run` and `admit`, the target of the action."
    )
    tool: str = Field(
        "",
        description="The tool's name, such as `crm/refund`. It is set for `tool`, and for `spawn` of a task without a "
        "model.",
    )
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
        """Returns the name of the thing that the action is done to, such as a tool or a model."""
        if self.action == "admit":
            return f"{self.object.get('kind')}/{self.object.get('metadata', {}).get('name')}"
        return str(self.tool or self.object.get("name") or self.model.profile)


def fields() -> dict[str, list[str]]:
    """Returns the field names of each variable that has a fixed set of fields."""
    kinds = {name: field.annotation for name, field in Facts.model_fields.items()}
    return {
        name: [field.alias or "" for field in kind.model_fields.values()]
        for name, kind in kinds.items()
        if isinstance(kind, type) and issubclass(kind, Model)
    }
