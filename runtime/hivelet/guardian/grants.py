"""Defines what a task may do. A grant is fixed when its task is created, so a later edit adds no rights to it."""

from pydantic import BaseModel, Field

from hivelet.resources.spec.choice import ModelChoice
from hivelet.resources.spec.common import PlanApproval
from hivelet.resources.spec.memory import AgentMemorySpec
from hivelet.resources.spec.tools import McpServer


class CallerInfo(BaseModel, frozen=True, defer_build=True):
    """Identifies the caller and the user for whom a task works."""

    name: str
    groups: list[str] = []
    user: str = ""
    """The person on whose behalf the caller acts. This name grants no rights."""
    chain: list[str] = []
    """The worker pools of the task's ancestors, starting with the root's."""
    first_caller: str = ""
    """In the replay of a dead letter, the original caller, to whom `user` belongs."""
    anonymous: bool = Field(False, exclude_if=lambda anonymous: not anonymous)
    """Whether the caller may act for many users and has not named one. Nothing personal is then read or stored."""
    model: str = Field("", exclude_if=lambda model: not model)
    """The profile with which an evaluation replaces every choice of model in the run."""
    dry: bool = Field(False, exclude_if=lambda dry: not dry)
    """Whether the run is an evaluation's dry run, whose tools are answered from a recording."""

    @property
    def data_owner(self) -> tuple[str, str]:
        """Returns the caller and the user whose memories and threads the task uses."""
        return self.first_caller or self.name, self.user


class Grant(BaseModel, frozen=True, defer_build=True):
    """Holds the tools, agents, models and events that a task may use."""

    tools: list[str] = []
    servers: list[McpServer] = []
    """The MCP servers of the task's remote tools or, for a swarm, of its zombies' tools."""
    agents: list[str] = []
    """The Agents and Swarms that the task may call. A swarm calls them only through its plan."""
    depth: int = 0
    """The number of levels of tasks that may start below the task."""
    model: ModelChoice = ModelChoice.model_construct()
    models: list[str] | None = None
    """The profiles that the task may use. None means all of them."""
    planner: str | None = None
    """For a swarm, the only worker pool that it may call outside its plan."""
    rounds: int = 1
    """For a swarm, how often its planner may plan for one goal."""
    zombie_tools: list[str] | None = None
    """For a swarm, the tools that its plan may give to a zombie. None means that it may start no zombies.

    The planner may read their descriptions, but call none of them.
    """
    zombie_model: ModelChoice = ModelChoice.model_construct()
    approval: PlanApproval = "risky"
    code_needs_yes: bool = False
    """Whether `run_python` and `run_shell` need approval, because a model's code would run on the user's machine."""
    has_sandbox: bool = False
    own_tools: bool = False
    """Whether the agent has code, which may define tools of its own."""
    memory: AgentMemorySpec = AgentMemorySpec.model_construct()
    """The task's memory settings or, for a swarm, those of its zombies."""
    publish: list[str] = []
    subscribe: list[str] = []
