"""Serves the operator's readiness probe, which makes `helm install --wait` wait until admission works."""

import asyncio
import logging

from starlette.responses import PlainTextResponse

from hivelet.base import web
from hivelet.guardian.grants import CallerInfo
from hivelet.k8s.kube import Kube, KubeError, manifest
from hivelet_operator.cluster.run_metadata import CALLER
from hivelet_operator.settings import PlatformSettings

log = logging.getLogger(__name__)
_PORT = 8081
# Several answers are needed, because each API server learns of the guardian's certificate and endpoints at a different
# time.
_ANSWERS_IN_A_ROW, _PAUSE_SECONDS = 3, 0.5


async def ask_guardian(kube: Kube, platform: PlatformSettings) -> None:
    """Raises unless a dry run has passed through the API server to both webhooks."""
    caller = CallerInfo(name=platform.operator).model_dump_json(exclude_defaults=True)
    metadata = {"name": "hivelet-test", "namespace": platform.namespace, "annotations": {CALLER: caller}}
    try:
        await kube.create(manifest("Run", metadata, spec={"agent": "hivelet-test"}), dry=True)
    except KubeError as error:
        # A denial by a rule is an answer too. So is a denial by a quota, which is checked after the webhooks.
        answered = error.status == 409 or any(each in str(error) for each in ("denied ", "exceeded quota"))
        if not answered or "guardian failed" in str(error):
            raise


async def serve(kube: Kube, platform: PlatformSettings) -> None:
    """Waits until the guardian answers, and then reports ready.

    The operator stays ready afterwards, because it works without the guardian.
    """
    answers, last_error = 0, ""
    while answers < _ANSWERS_IN_A_ROW:
        await asyncio.sleep(_PAUSE_SECONDS)
        try:
            await ask_guardian(kube, platform)
            answers += 1
        except KubeError as error:
            if last_error != str(error):
                log.info("Not ready until the guardian answers: %s", error)
            answers, last_error = 0, str(error)
    async with web.serving(PlainTextResponse("ok"), web.everywhere(_PORT), 0, None):
        await asyncio.Future()
