"""Runs `hivelet dev` in the foreground."""

import logging
import os
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing
from importlib.util import cache_from_source
from logging import Formatter, makeLogRecord
from logging.handlers import RotatingFileHandler
from pathlib import Path

from watchfiles import Change, DefaultFilter, awatch

from hivelet import limits
from hivelet.base.process import audit_to
from hivelet.base.yaml.documents import BadManifests
from hivelet.cli.commands.project.dev_background import DETACHED, LOG_FILE, announce
from hivelet.cli.exit_codes import Exit
from hivelet.cli.output.task_tree import Display
from hivelet.cli.signals import run_until_signal
from hivelet.errors import HiveletError
from hivelet.local import platform
from hivelet.local.project import Project
from hivelet.protocol.api import DEV_FILE, STATE, DevServer
from hivelet.resources.skills.archives import SKILL_FILE

_SUFFIXES = (".py", ".yaml", ".yml", ".json")


def _is_source(change: Change, path: str, skills: set[Path]) -> bool:
    file = Path(path)
    # When a package or a skill is moved here, only its folder is reported as changed.
    folder = file.is_dir() and change is Change.added and (any(file.glob("*.py")) or (file / SKILL_FILE).exists())
    of_skill = file.name == SKILL_FILE or any(map(file.is_relative_to, skills))
    is_source = folder or of_skill or path.lower().endswith(_SUFFIXES)
    return is_source and STATE not in file.parts and DefaultFilter()(change, path)


async def _changes(folders: set[Path], skills: Callable[[], set[Path]]) -> AsyncIterator[set[tuple[Change, str]]]:
    """Yields the changes to the sources in `folders` and to the files of the current skills, which may lie elsewhere.

    It also yields each time that watching has begun, even if nothing has changed.
    """

    def wanted() -> set[Path]:
        outside = (each for each in skills() if not any(map(each.is_relative_to, folders)))
        return folders | {each for each in outside if each.is_dir()}

    while True:
        watched, is_new = wanted(), True
        watching = awatch(
            *watched,
            watch_filter=lambda change, path: _is_source(change, path, skills()),
            ignore_permission_denied=True,
            yield_on_timeout=True,
            rust_timeout=200,
        )
        async with aclosing(watching):
            async for changes in watching:
                if changes or is_new:
                    yield changes
                is_new = False
                if wanted() != watched:
                    break


async def _reload_on_save(
    started: platform.LocalPlatform,
    paths: list[Path],
    project: Project,
    read: Callable[[], Project],
    changed: Callable[[Project], object],
    report: Callable[[str], None],
) -> AsyncIterator[None]:
    """Reloads the project whenever a source file changes, and yields once, when watching has begun.

    By then it has read the files again, in case one was saved during the start.
    """
    folders = {path.resolve() if path.is_dir() else path.resolve().parent for path in paths}
    modules, starting = False, True
    async for changes in _changes(folders, lambda: {each.folder for each in project.skill_bundles() if each.folder}):
        for file in (path for _, path in changes if path.endswith(".py") or Path(path).is_dir()):
            # Python checks bytecode against the source's time in whole seconds, so it would miss a quick edit of the
            # same length.
            Path(cache_from_source(file)).unlink(missing_ok=True)
            modules = True
        try:
            await started.reload(project := read(), modules=modules)
        except (BadManifests, HiveletError) as error:
            report(f"{error}\nNot reloaded. The previous version keeps running.")
        else:
            modules = False
            changed(project)
            if changes and not starting:
                report("Reloaded.")
        if starting:
            starting = False
            yield


def run_dev(paths: list[Path], read: Callable[[], Project], port: int, as_json: bool) -> None:
    """Runs the local platform until a signal stops it."""
    project, token, state = read(), os.environ.get("HIVELET_TOKEN"), Path(STATE)
    display, detached = Display(quiet=True), os.environ.pop(DETACHED, None)
    log = RotatingFileHandler(state / LOG_FILE, maxBytes=4 * limits.MIB, backupCount=1, encoding="utf-8", delay=True)
    log.setFormatter(Formatter("%(asctime)s %(message)s", "%H:%M:%S"))

    def report(text: str) -> None:
        log.handle(makeLogRecord({"msg": text}))
        if not detached:
            display.print_message(text)

    async def main() -> int:
        async with platform.start(project, report, state=state, port=port, token=token) as started:
            audit_to(RotatingFileHandler(state / "audit.jsonl", maxBytes=16 * limits.MIB, backupCount=1))
            logging.getLogger().addHandler(log)
            # The manifests were admitted before the audit log existed, so they are checked again to record that.
            project.check()

            def describe(project: Project) -> None:
                served = {place: names for place, each in project.catalogs().items() if (names := each.names())}
                tokens = {
                    "token": started.tokens.owner_token,
                    "user_token": None if token else started.tokens.user_token,
                }
                dev = DevServer(url=started.url, **tokens, served=served, pid=os.getpid())
                (draft := state / "next").touch(0o600)
                draft.write_text(dev.model_dump_json())
                draft.replace(state / DEV_FILE)

            describe(project)
            async for _ in _reload_on_save(started, paths, project, read, describe, report):
                if detached:
                    # The output so far was for the command that started this process, which waits for it to close.
                    for descriptor in (1, 2):
                        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
                else:
                    announce(DevServer.model_validate_json((state / DEV_FILE).read_bytes()), as_json)
                report("Ready. It reloads what you save." + ("" if detached else " Ctrl-C stops it."))
            return Exit.DONE

    run_until_signal(main(), Exit.DONE)
