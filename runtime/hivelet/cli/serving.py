"""`hivelet serve`."""

import logging
import sys
from importlib import import_module

import uvloop
from prometheus_client import start_http_server
from pydantic import ValidationError

from hivelet import metrics, web
from hivelet.cli.status import Exit
from hivelet.cli.text import note
from hivelet.errors import HiveletError, first_of
from hivelet.process import audit_to, log_to_stderr

_MODULES = {
    "operator": "hivelet_operator.main",
    "guardian": "hivelet_operator.webhook",
    "gateway": "hivelet.gateway.cluster",
}


def serve_as(role: str) -> None:
    if role not in _MODULES:
        import_module("hivelet.swarm.roles").serve()
        return
    log_to_stderr(as_json=True)
    audit_to(logging.StreamHandler(sys.stdout))
    module = import_module(_MODULES[role])
    try:
        settings = module.Settings()
    except ValidationError as error:
        names = ", ".join(f"HIVELET_{str(each['loc'][0]).upper()}" for each in error.errors())
        note(f"The {role} runs in a cluster, and needs a valid {names}. Install the chart.")
        raise SystemExit(Exit.BAD_INPUT) from None
    start_http_server(metrics.PORT, addr=web.EVERYWHERE)
    try:
        uvloop.run(module.serve(settings))
    except* HiveletError as errors:
        sys.exit(f"The {role} cannot go on. {first_of(errors)}")
