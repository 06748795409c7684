"""What a task may do. A grant is fixed when its task is created, so a later edit adds no right."""

from pydantic import BaseModel, Field

from hivelet.resources.spec.choice import ModelChoice
from hivelet.resources.spec.common import PlanApproval
from hivelet.resources.spec.memory import AgentMemorySpec
from hivelet.resources.spec.tools import McpServer


class CallerInfo(BaseModel, frozen=True, defer_build=True):
    """Whom a task works for."""

    name: str
    groups: list[str] = []
    user: str = ""
    """One of the people that the caller fronts. It grants nothing."""
    chain: list[str] = []
    """The seats of the task's ancestors, the root's first."""
    first_caller: str = ""
    """In the replay of a dead letter: the caller whose `user` this is."""
    anonymous: bool = Field(False, exclude_if=lambda anonymous: not anonymous)
    """Whether the caller may front many people, and has not said which. Nothing personal is then read or kept."""

    @property
    def whose(self) -> tuple[str, str]:
        """The caller and the user whose memories and threads the task has."""
        return self.first_caller or self.name, self.user


class Grant(BaseModel, frozen=True, defer_build=True):
    tools: list[str] = []
    servers: list[McpServer] = []
    """Where its remote tools are or, for a swarm, its zombies'."""
    agents: list[str] = []
    """Whom it may call. A swarm reaches these only through its plan."""
    depth: int = 0
    """The levels of tasks that may start below it."""
    model: ModelChoice = ModelChoice.model_construct()
    models: list[str] | None = None
    """The profiles that it may use. None: all."""
    planner: str | None = None
    """For a swarm, the one seat that it may call outside its plan."""
    zombie_tools: list[str] | None = None
    """For a swarm, what its plan may give to a zombie. None: it may spawn none."""
    zombie_model: ModelChoice = ModelChoice.model_construct()
    approval: PlanApproval = "risky"
    code_needs_yes: bool = False
    own_tools: bool = False
    """Whether it has code, which may define tools."""
    memory: AgentMemorySpec = AgentMemorySpec.model_construct()
    """For a swarm, its zombies'."""
    publish: list[str] = []
    subscribe: list[str] = []
