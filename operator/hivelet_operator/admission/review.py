"""Decides whether to admit each request that the API server sends to the guardian."""

from collections.abc import AsyncIterator
from dataclasses import asdict, dataclass

from pydantic import ValidationError

from hivelet.base.yaml.documents import dotted
from hivelet.guardian.admission import admit_facts, confined_findings, placement_findings
from hivelet.guardian.audit import AuditRecord
from hivelet.guardian.authors import Right, rights_needed
from hivelet.guardian.facts import CallerFacts, Facts, RunFacts
from hivelet.guardian.grants import CallerInfo
from hivelet.guardian.policy import Policy
from hivelet.guardian.verdicts import Verdict
from hivelet.k8s.kube import Kube, Manifest
from hivelet.resources.base import GROUP, Resource
from hivelet.resources.catalog import Catalog
from hivelet.resources.kinds.agent import AgentResource
from hivelet.resources.kinds.policy import PolicyResource
from hivelet.resources.kinds.registry import KINDS
from hivelet.resources.kinds.swarm import SwarmResource
from hivelet.resources.manifests import explain
from hivelet.resources.pools import Role, WorkerPool
from hivelet_operator.admission.zombies import ONLY_ITS_OWN, builder_of
from hivelet_operator.cluster import policies
from hivelet_operator.cluster.run_metadata import CALLER, RESTORED, user_in
from hivelet_operator.settings import PlatformSettings

_ZOMBIE_FIELD = {"Swarm": "zombies", "Agent": "sandbox"}


def author(request: Manifest) -> CallerInfo:
    """Returns the user who made the admission request."""
    return CallerInfo(name=request["userInfo"]["username"], groups=request["userInfo"].get("groups", []))


def _refusal(problems: list[str], rule: str) -> Verdict:
    return Verdict.deny(" ".join(problems[:10]), rule=rule) if problems else Verdict()


@dataclass(frozen=True)
class Admission:
    """Reviews Hivelet's resources, and the pods that builders delete."""

    kube: Kube
    platform: PlatformSettings

    async def keeps_caller(self, request: Manifest) -> bool:
        """Returns whether a new Run may keep the caller annotation that it was created with.

        That is allowed for a scheduled run, which the operator creates. It is also allowed for an exported Run that is
        restored by someone who could impersonate anybody anyway.
        """
        given, who = request["object"], author(request)
        if request["operation"] != "CREATE" or CALLER not in (given["metadata"].get("annotations") or {}):
            return False
        if who.name == self.platform.operator or not given.get("status"):
            return who.name == self.platform.operator
        return all([await self._allows(request, Right("impersonate", each), "") for each in ("users", "groups")])

    async def _allows(self, request: Manifest, right: Right, namespace: str) -> bool:
        return await self.kube.allows(request["userInfo"], {**asdict(right), "namespace": namespace})

    async def review(self, request: Manifest) -> tuple[Verdict, AuditRecord]:
        kind = request["kind"]["kind"]
        if kind == "Run" and author(request).name == self.platform.operator:
            # A scheduled run is judged as if its schedule's author had created it, with that author's current rights.
            request = {**request, "userInfo": user_in(request["object"]["metadata"]["annotations"][CALLER])}
        who = author(request)
        name = (request.get("object") or request["oldObject"])["metadata"].get("name", "")
        facts = Facts(
            action="admit",
            caller=CallerFacts(name=who.name, groups=who.groups),
            object={"kind": kind, "metadata": {"name": name}},
            run=RunFacts(namespace=request["namespace"]),
        )
        if not self.platform.watches(request["namespace"]):
            verdict = _refusal(
                [f"Hivelet does not watch `{request['namespace']}`. Add it to the chart's `watchNamespaces`."],
                "namespace",
            )
        elif kind == "Pod":
            verdict = _refusal(self._pod(request), "zombie-pod")
        else:
            facts, verdict = await self._resource(request, facts)
        return verdict, AuditRecord.of(facts, verdict)

    async def _resource(self, request: Manifest, outline: Facts) -> tuple[Facts, Verdict]:
        given = request["object"]
        try:
            resource = KINDS[given["kind"]].model_validate(given)
        except ValidationError as error:
            explained = (explain(each) for each in error.errors())
            return outline, _refusal([f"{dotted(location)}: {fix}" for location, fix in explained], "schema")
        facts = admit_facts(resource, given["metadata"], author(request))
        if problems := [problem async for problem in self._problems(request, resource)]:
            return facts, _refusal(problems, "schema")
        if problems := [problem async for problem in self._missing_rights(request, resource)]:
            return facts, _refusal(problems, "author")
        labels = (await self.kube.get("Namespace", "", resource.namespace) or {"metadata": {}})["metadata"].get(
            "labels"
        )
        applicable = await policies.applicable_policies(
            self.kube, resource.namespace, labels or {}, self.platform.namespace
        )
        policy = (
            Policy.for_writing(resource, applicable) if isinstance(resource, PolicyResource) else Policy(applicable)
        )
        return facts, await policy.confined_judge(facts)

    async def _problems(self, request: Manifest, resource: Resource) -> AsyncIterator[str]:
        catalog = Catalog(namespace=resource.namespace, tenant="")
        if isinstance(resource, AgentResource | SwarmResource) and request["operation"] == "CREATE":
            other = "Swarm" if isinstance(resource, AgentResource) else "Agent"
            if found := await self.kube.get(other, resource.namespace, resource.name):
                catalog = Catalog.of(resource.namespace, "", [KINDS[other].model_validate(found)])
        for finding in await confined_findings(resource, catalog):
            if not finding.is_missing_dependency:
                yield f"{dotted(finding.location)}: {finding.message}"
        for finding in placement_findings(resource, self.platform.namespace):
            yield f"{dotted(finding.location)}: {finding.message}"
        runtime = self.platform.zombie_runtime_class
        zombies = resource.spec.zombies if isinstance(resource, AgentResource | SwarmResource) else None
        template = zombies.pod_template if zombies else None
        if runtime and template and template.spec.runtime_class_name not in (None, runtime):
            problem = f"The platform runs every zombie in `{runtime}`. Remove `runtimeClassName`."
            yield f"spec.{_ZOMBIE_FIELD[resource.kind]}.podTemplate: {problem}"

    async def _missing_rights(self, request: Manifest, resource: Resource) -> AsyncIterator[str]:
        if (request.get("oldObject") or {}).get("spec", False) == request["object"].get("spec"):
            return
        who, rights = author(request), rights_needed(resource)
        if resource.kind == "Run" and RESTORED in resource.metadata.annotations:
            # A restored Run shows a task that may belong to anybody, and keeps that task from being canceled.
            rights += [Right(verb, kind, group=GROUP) for verb in ("read", "cancel") for kind in ("agents", "swarms")]
        for right in rights:
            if not await self._allows(request, right, resource.namespace):
                what = "/".join(filter(None, [right.resource, right.name]))
                yield f"Whoever writes this manifest must be able to {right.verb} {what}, and `{who.name}` is not."

    def _pod(self, request: Manifest) -> list[str]:
        """Returns the problems of a request to create or delete a pod.

        Only builders' requests arrive here. A builder is identified by its ServiceAccount, and never by a label.
        """
        namespace, owner = builder_of(author(request).name) or ("", "")
        if namespace != request["namespace"] or request["operation"] != "DELETE":
            return [ONLY_ITS_OWN]
        pod = request["oldObject"]
        owners = [
            (each["apiVersion"].partition("/")[0], each["kind"], each["name"])
            for each in pod["metadata"].get("ownerReferences", [])
        ]
        is_owned = any((GROUP, kind, owner) in owners for kind in _ZOMBIE_FIELD)
        own = pod["spec"].get("serviceAccountName") == WorkerPool(owner, Role.ZOMBIE).account and is_owned
        return [] if own else [f"This pod is not a zombie of `{owner}`."]
