from hivelet.resources.agent import Agent
from hivelet.resources.base import Resource
from hivelet.resources.policy import GuardianPolicy
from hivelet.resources.profile import CapabilityProfile
from hivelet.resources.run import Run
from hivelet.resources.swarm import Swarm

KINDS: dict[str, type[Resource]] = {
    kind.__name__: kind for kind in (Agent, Swarm, CapabilityProfile, GuardianPolicy, Run)
}
