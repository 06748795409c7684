"""Runs the admission webhook, as `hivelet serve guardian`. It needs neither Redis nor the gateway."""

import json
import logging
from base64 import b64encode
from pathlib import Path

from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from hivelet import limits
from hivelet.base import checkers, web
from hivelet.base.audit_log import log_decision
from hivelet.base.process import stop_requested
from hivelet.errors import HiveletError, Reason
from hivelet.guardian.admission import findings
from hivelet.guardian.audit import AuditRecord
from hivelet.k8s.kube import Kube, KubeError, Manifest
from hivelet.protocol.worker.zombies import ZOMBIES_PATH, ZombieRequest
from hivelet_operator.admission.review import Admission, author
from hivelet_operator.admission.zombies import ONLY_ITS_OWN, ZombieLauncher, builder_of
from hivelet_operator.cluster.run_metadata import CALLER, RESTORED, caller_annotation, restoration
from hivelet_operator.settings import PlatformSettings

log = logging.getLogger(__name__)


class GuardianSettings(PlatformSettings):
    certificate: Path


def _response(request: Manifest, **fields: object) -> Response:
    review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}
    return JSONResponse({**review, "response": {"uid": request["uid"], **fields}})


def _patched(request: Manifest, values: Manifest) -> Response:
    """Returns a response that sets each JSON pointer to its value."""
    patch = json.dumps([{"op": "add", "path": path, "value": value} for path, value in values.items()])
    return _response(request, allowed=True, patchType="JSONPatch", patch=b64encode(patch.encode()).decode())


def run_annotations(request: Manifest, keeps_caller: bool) -> Manifest:
    """Returns the annotations that a Run must have.

    Unless `keeps_caller` is set, the Run's caller is the user who wrote its spec, whatever the Run itself claims.
    """
    given, old = request["object"], request.get("oldObject")
    annotations = given["metadata"].get("annotations") or {}
    before = (old and old["metadata"].get("annotations")) or {}
    own = {key: before.get(key) for key in (CALLER, RESTORED)} if old else {RESTORED: restoration(given)}
    if keeps_caller:
        own[CALLER] = annotations[CALLER]
    elif not old or old["spec"] != given.get("spec"):
        own[CALLER] = caller_annotation(request["userInfo"], is_schedule="schedule" in (given.get("spec") or {}))
    return {key: value for key, value in {**annotations, **own}.items() if value is not None}


def application(admission: Admission, zombies: ZombieLauncher) -> Starlette:
    async def validate(http: Request) -> Response:
        request = (await http.json())["request"]
        try:
            verdict, record = await admission.review(request)
            allowed, message = verdict.outcome == "allow", verdict.message
        except Exception as error:
            log.error(
                "Cannot review a %s: %r", request["kind"]["kind"], error, exc_info=not isinstance(error, KubeError)
            )
            allowed, message = False, "The guardian failed, and so it denies. See its log."
            known = {
                "namespace": request["namespace"],
                "caller": author(request).name,
                "subject": request["kind"]["kind"],
            }
            record = AuditRecord(action="admit", outcome="deny", reason=Reason.UNAVAILABLE, **known)
        log_decision(record)
        return _response(request, allowed=allowed, status={} if allowed else {"code": 403, "message": message})

    async def name_caller(http: Request) -> Response:
        request = (await http.json())["request"]
        annotations = run_annotations(request, await admission.keeps_caller(request))
        return _patched(request, {"/metadata/annotations": annotations})

    async def complete_login(http: Request) -> Response:
        request = (await http.json())["request"]
        user = request["userInfo"]
        return _patched(request, {"/spec/uid": user.get("uid", ""), "/spec/extra": user.get("extra") or {}})

    async def create_zombie(http: Request) -> Response:
        record = AuditRecord(
            namespace="", caller="", action="admit", subject="Pod", outcome="deny", rules=["zombie-pod"]
        )
        try:
            user = await zombies.user_of(http.headers.get("Authorization", "").removeprefix("Bearer "))
            namespace, owner = builder_of(user) or ("", "")
            record = record.later(namespace=namespace, caller=user)
            if not (owner and admission.platform.watches(namespace)):
                raise HiveletError(Reason.DENIED, ONLY_ITS_OWN)
            pod = await zombies.create(namespace, owner, ZombieRequest.model_validate_json(await http.body()).digest)
        except (HiveletError, KubeError, ValidationError) as error:
            log_decision(record.later(reason=Reason.DENIED))
            message = ONLY_ITS_OWN if isinstance(error, ValidationError) else getattr(error, "message", str(error))
            return PlainTextResponse(message, 403)
        log_decision(record.later(outcome="allow", subject=f"Pod/{pod['metadata']['name']}", rules=[]))
        return PlainTextResponse(pod["metadata"]["name"], 201)

    async def alive(http: Request) -> Response:
        return PlainTextResponse("ok")

    routes = [Route("/validate", validate, methods=["POST"]), Route("/caller", name_caller, methods=["POST"])]
    routes += [Route("/login", complete_login, methods=["POST"]), Route(ZOMBIES_PATH, create_zombie, methods=["POST"])]
    return Starlette(routes=[*routes, Route("/healthz", alive)], max_body_size=2 * limits.MANIFEST_BYTES)


async def serve(settings: GuardianSettings) -> None:
    stop, kube = stop_requested(), Kube()
    admission = Admission(kube, settings)
    await checkers.preload(findings.__module__)
    async with web.serving(
        application(admission, ZombieLauncher(kube, settings)), web.everywhere(8443), 5, settings.certificate
    ):
        await stop.wait()
    await kube.close()
