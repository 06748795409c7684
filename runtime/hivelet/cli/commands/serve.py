"""Implements `hivelet serve`."""

import logging
import sys
from importlib import import_module

import uvloop
from prometheus_client import start_http_server
from pydantic import ValidationError

from hivelet.base import metrics, web
from hivelet.base.process import audit_to, log_to_stderr
from hivelet.cli.exit_codes import Exit
from hivelet.cli.output.text import note
from hivelet.errors import HiveletError, first_of

_SERVERS = {
    "operator": ("hivelet_operator.main", "OperatorSettings"),
    "guardian": ("hivelet_operator.admission.webhook", "GuardianSettings"),
    "gateway": ("hivelet.gateway.app.cluster", "GatewaySettings"),
}
"""Each role's module, which has a `serve` function, and the name of its settings class."""


def serve_as(role: str) -> None:
    if role not in _SERVERS:
        import_module("hivelet.swarm.main").serve()
        return
    log_to_stderr(as_json=True)
    audit_to(logging.StreamHandler(sys.stdout))
    module_name, settings_class = _SERVERS[role]
    module = import_module(module_name)
    try:
        settings = getattr(module, settings_class)()
    except ValidationError as error:
        names = ", ".join(f"HIVELET_{str(each['loc'][0]).upper()}" for each in error.errors())
        note(f"The {role} runs in a cluster, and needs a valid {names}. Install the chart.")
        raise SystemExit(Exit.BAD_INPUT) from None
    start_http_server(metrics.PORT, addr=web.EVERYWHERE)
    try:
        uvloop.run(module.serve(settings))
    except* HiveletError as errors:
        sys.exit(f"The {role} cannot go on. {first_of(errors)}")
