"""The policies that bind a namespace, as the API server has them now."""

from pydantic import ValidationError

from hivelet.guardian.policy import unreadable
from hivelet.k8s.kube import Kube
from hivelet.resources.kinds.policy import PolicyResource, PolicySpec


async def binding(kube: Kube, namespace: str, platform: str) -> dict[str, PolicySpec]:
    """One that is being deleted binds until it is gone."""
    policies = {}
    for place in dict.fromkeys((platform, namespace)):
        for found in await kube.find("GuardianPolicy", place):
            try:
                spec = PolicyResource.model_validate(found).spec
            except ValidationError:
                spec = unreadable()
            policies[f"{place}/{found['metadata']['name']}"] = spec
    return policies
