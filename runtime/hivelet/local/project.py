"""Turns manifests from files, together with the command line's options, into catalogs."""

from base64 import b64encode
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from hivelet.base.audit_log import log_decision
from hivelet.base.yaml.documents import BadManifests, Problem
from hivelet.errors import HiveletError, Reason
from hivelet.guardian.admission import admit_facts, findings, measure_findings, placement_findings
from hivelet.guardian.audit import AuditRecord
from hivelet.guardian.grants import CallerInfo
from hivelet.guardian.policy import Policy
from hivelet.protocol.api import LOCAL_CALLER
from hivelet.resources.catalog import Catalog
from hivelet.resources.kinds.agent import AgentResource
from hivelet.resources.kinds.native import value_of
from hivelet.resources.kinds.policy import PolicyResource
from hivelet.resources.kinds.profile import Cost, ModelSpec, ProfileResource, ProfileSpec
from hivelet.resources.kinds.run import RunResource
from hivelet.resources.kinds.tool_server import ToolServerResource
from hivelet.resources.manifests import Manifests
from hivelet.resources.model_advice import unscored
from hivelet.resources.skills.bundles import SkillBundle
from hivelet.resources.spec.common import EnvVar, KeyRef
from hivelet.resources.spec.packages import PackageSet

PLATFORM = "hivelet-system"
"""The namespace whose policies and shared profiles reach the others, as with the chart in its default namespace."""
USER = CallerInfo(name=LOCAL_CALLER)


@dataclass(frozen=True)
class Project:
    """Holds the manifests that local mode runs, and the overrides from the command line or from a test."""

    manifests: Manifests
    model: ModelSpec | None = None
    """A model that replaces the model of every profile."""
    secrets: Mapping[tuple[str, str], str] = field(default_factory=dict, repr=False)
    """Secret values that apply in every namespace, by the Secret's name and key."""
    in_process: frozenset[str] = frozenset()
    """The Agents that a test serves in its own process."""
    cost: Cost | None = None
    """The price of `model`."""
    replay_check: bool = False
    """Whether workers replay each completed task, to check that its code is deterministic."""
    built_in_embedder: bool = False
    """Whether the built-in embedder replaces every embedder's profile."""
    serves_webhooks: bool = False
    """Whether webhooks may arrive, so that their Secrets must be there."""

    environment_is_users = True

    def agents(self) -> list[AgentResource]:
        return [resource for resource in self.manifests.resources if isinstance(resource, AgentResource)]

    def agent(self, namespace: str, name: str) -> AgentResource:
        return next(each for each in self.agents() if (each.namespace, each.name) == (namespace, name))

    def tool_servers(self) -> list[ToolServerResource]:
        return [resource for resource in self.manifests.resources if isinstance(resource, ToolServerResource)]

    def runs(self) -> list[RunResource]:
        return [resource for resource in self.manifests.resources if isinstance(resource, RunResource)]

    def catalog(self, namespace: str) -> Catalog:
        resources, labels = self.manifests.resources, self.manifests.labels_of(namespace)
        platform = [each for each in resources if each.namespace == PLATFORM]
        policies = [each for each in platform if isinstance(each, PolicyResource) and each.spec.applies_to(labels)]
        own = [each for each in resources if each.namespace == namespace]
        own = [each for each in own if not (namespace == PLATFORM and isinstance(each, PolicyResource))]
        catalog = Catalog.of(namespace, namespace, [*own, *policies])
        catalog.share((each for each in platform if isinstance(each, ProfileResource)), labels)
        for name in list(catalog.agents):
            catalog.add_skills(name, self.manifests.skills.get((namespace, name), {}))
        for name, server in catalog.tool_servers.items():
            # `check` reports a document that is missing.
            with suppress(HiveletError):
                if ref := server.openapi and server.openapi.config_map:
                    catalog.api_documents[name] = b64encode(self._entry(namespace, ref)).decode()
        if self.model:
            # If a profile has the same model, its scores and its price are reused. A `usd` budget needs the price.
            same = (each for each in catalog.profiles.values() if each.model.name == self.model.name)
            profile = next(same, ProfileSpec(model=self.model, cost=self.cost))
            catalog.profiles = {self.model.name: profile.model_copy(update={"model": self.model, "measure": None})}
            catalog.stand_in = self.model.name
            catalog.shared.pop(self.model.name, None)
        if self.built_in_embedder:
            catalog.embedders = {}
        return catalog

    def catalogs(self) -> dict[str, Catalog]:
        return {name: self.catalog(name) for name in dict.fromkeys(each.namespace for each in self.manifests.resources)}

    def skill_bundles(self) -> list[SkillBundle]:
        return [bundle for bundles in self.manifests.skills.values() for bundle in bundles.values()]

    def problems(self) -> tuple[list[Problem], list[Problem]]:
        """Returns two lists: the problems that no cluster would accept, and references to what the files lack."""
        catalogs = self.catalogs()
        invalid: list[Problem] = []
        absent: list[Problem] = []
        for resource in self.manifests.resources:
            document = self.manifests.document(resource)
            catalog = catalogs[resource.namespace]
            measuring = measure_findings(resource, catalog) if isinstance(resource, ProfileResource) else ()
            for finding in (*findings(resource, catalog), *measuring):
                problem = document.problem(finding.location, finding.message, finding.lines_down)
                (absent if finding.is_missing_dependency else invalid).append(problem)
        return invalid or list(self._refusals(catalogs)), absent

    def advice(self) -> Iterator[Problem]:
        """Yields a warning for each model without scores that is depended on, and each field in the wrong namespace.

        The second is no error, because a cluster may have the chart in another namespace.
        """
        catalogs = self.catalogs()
        for resource in self.manifests.resources:
            for finding in placement_findings(resource, PLATFORM):
                yield self.manifests.document(resource).problem(finding.location, finding.message)
            if resource.kind in ("Agent", "Swarm"):
                for message in dict.fromkeys(unscored(catalogs[resource.namespace], resource.name)):
                    yield self.manifests.document(resource).problem(("spec",), message)

    def _refusals(self, catalogs: dict[str, Catalog]) -> Iterator[Problem]:
        policies = {namespace: Policy(catalog.policies) for namespace, catalog in catalogs.items()}
        for resource in self.manifests.resources:
            document, policy = self.manifests.document(resource), policies[resource.namespace]
            if isinstance(resource, PolicyResource):
                policy = Policy.for_writing(resource, catalogs[resource.namespace].policies)
            facts = admit_facts(resource, document.data["metadata"], USER)
            verdict = policy.judge(facts)
            log_decision(AuditRecord.of(facts, verdict))
            if verdict.outcome == "deny":
                yield document.problem([], verdict.message)

    def check(self) -> None:
        """Raises `BadManifests` unless these files can run without any other resources."""
        invalid, absent = self.problems()
        if problems := [*invalid, *absent, *self._missing_data()]:
            raise BadManifests(*problems)

    def _missing_data(self) -> Iterator[Problem]:
        owners: list[AgentResource | ToolServerResource] = [*self.agents(), *self.tool_servers()]
        for owner in owners:
            for index, variable in enumerate(owner.spec.env):
                try:
                    self.variable(owner.namespace, variable)
                except HiveletError as error:
                    yield self.manifests.document(owner).problem(("spec", "env", index, "valueFrom"), error.message)
        for server in self.tool_servers():
            try:
                for ref in server.spec.gateway_secrets():
                    self.secret(server.namespace, ref)
                if document := server.spec.openapi and server.spec.openapi.config_map:
                    self._entry(server.namespace, document)
            except HiveletError as error:
                yield self.manifests.document(server).problem(("spec",), error.message)
        for agent in self.agents():
            for index, webhook in enumerate(agent.spec.webhooks if self.serves_webhooks else ()):
                try:
                    self.secret(agent.namespace, webhook.secret)
                except HiveletError as error:
                    yield self.manifests.document(agent).problem(("spec", "webhooks", index, "secret"), error.message)
            for index, skill in enumerate(agent.spec.skills):
                if skill.has_files and skill.id not in self.manifests.skills.get((agent.namespace, agent.name), {}):
                    message = f"There is no ConfigMap `{skill.config_map}`. Add its manifest, or the skill's `folder`."
                    yield self.manifests.document(agent).problem(("spec", "skills", index, "configMap"), message)
        for run in self.runs():
            try:
                self.files(run)
            except HiveletError as error:
                yield self.manifests.document(run).problem(("spec", "files"), error.message)

    def secret(self, namespace: str, ref: KeyRef) -> str:
        if (ref.name, ref.key) in self.secrets:
            return self.secrets[ref.name, ref.key]
        fix = f"Here, `--secret {ref.name}/{ref.key}=VARIABLE` takes it from a variable."
        return value_of(self.manifests.secrets.get((namespace, ref.name)), ref, fix)

    def index_logins(self, namespace: str, packages: PackageSet) -> list[tuple[str | None, str | None]]:
        """Returns the user name and the password for each of the indexes."""
        found: list[tuple[str | None, str | None]] = []
        for index in packages.package_indexes:
            if index.password or not (login := self.manifests.index_logins.get(index.url)):
                found.append((index.username, self.secret(namespace, index.password) if index.password else None))
            else:
                found.append((login.username, login.password))
        return found

    async def get(self, namespace: str, ref: KeyRef) -> str:
        """Returns a Secret's value for the gateway."""
        return self.secret(namespace, ref)

    def config_map(self, namespace: str, name: str) -> dict[str, bytes]:
        if found := self.manifests.config_maps.get((namespace, name)):
            return found.content()
        raise HiveletError(Reason.NOT_FOUND, f"There is no ConfigMap `{name}`. Add its manifest.")

    def variable(self, namespace: str, variable: EnvVar) -> str:
        """Returns the value of one of an agent's environment variables."""
        source = variable.value_from
        if source and source.secret_key_ref:
            return self.secret(namespace, source.secret_key_ref)
        if source and (ref := source.config_map_key_ref):
            return self._entry(namespace, ref).decode(errors="replace")
        return variable.value or ""

    def _entry(self, namespace: str, ref: KeyRef) -> bytes:
        if ref.key not in (content := self.config_map(namespace, ref.name)):
            raise HiveletError(Reason.NOT_FOUND, f"ConfigMap `{ref.name}` has no key `{ref.key}`. Add it.")
        return content[ref.key]

    def files(self, run: RunResource) -> dict[str, bytes]:
        return run.spec.merge_files([self.config_map(run.namespace, source.config_map) for source in run.spec.files])

    def code_folder(self, owner: AgentResource | ToolServerResource, scratch: Path) -> Path:
        """Returns the folder that has an agent's code, or in which a tool server's command runs.

        If the files include its ConfigMap, that is written out under `scratch`. Otherwise it is the manifest's folder.
        """
        code = owner.spec.code if isinstance(owner, AgentResource) else owner.spec
        if not (code and code.config_map and (owner.namespace, code.config_map) in self.manifests.config_maps):
            return self.manifests.folder_of(owner)
        (scratch / "code").mkdir(exist_ok=True)
        for name, content in self.config_map(owner.namespace, code.config_map).items():
            (scratch / "code" / name).write_bytes(content)
        return scratch / "code"
