"""Reloads the project of `hivelet dev` whenever one of its files is saved."""

import time
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing
from dataclasses import dataclass, field
from importlib.util import cache_from_source
from pathlib import Path

from watchfiles import Change, DefaultFilter, awatch

from hivelet.base.folders import is_hidden
from hivelet.base.yaml.documents import BadManifests
from hivelet.errors import HiveletError
from hivelet.local import platform
from hivelet.local.project import Project
from hivelet.protocol.api import STATE
from hivelet.resources.project.files import IGNORE_FILE, ProjectFiles, content_marks
from hivelet.resources.skills.archives import SKILL_FILE

_SUFFIXES = (".py", ".yaml", ".yml", ".json")
_SETTINGS = ("requirements.txt", "pyproject.toml", ".gitignore", IGNORE_FILE)
_LOOP_SECONDS, _LOOP_RELOADS = 10, 4


@dataclass
class _WatchedFiles:
    """Knows which files belong to the current project."""

    skills: set[Path] = field(default_factory=set)
    shipped: list[ProjectFiles] = field(default_factory=list)
    _marks: dict[str, str] = field(default_factory=dict)
    _streaks: Counter[str] = field(default_factory=Counter)
    _reloaded: float = 0

    def follow(self, project: Project) -> None:
        manifests = project.manifests
        self.skills = {each.folder for each in project.skill_bundles() if each.folder}
        self.shipped = list(
            {each.folder: each for each in map(manifests.shipped_with, manifests.resources) if each}.values()
        )

    def is_source(self, change: Change, path: str) -> bool:
        file = Path(path)
        # When a package or a skill is moved here, only its folder is reported as changed.
        folder = file.is_dir() and change is Change.added and (any(file.glob("*.py")) or (file / SKILL_FILE).exists())
        of_skill = file.name == SKILL_FILE or any(map(file.is_relative_to, self.skills))
        is_source = folder or of_skill or path.lower().endswith(_SUFFIXES) or file.name in _SETTINGS
        return (is_source or self.is_data(file)) and STATE not in file.parts and DefaultFilter()(change, path)

    def is_data(self, file: Path) -> bool:
        """Returns whether a file is shipped with some code, and is not Python."""
        return file.suffix != ".py" and any(
            each.folder in file.parents
            and not any(map(is_hidden, file.relative_to(each.folder).parts))
            and each.is_shipped(file, is_folder=file.is_dir())
            for each in self.shipped
        )

    def changed_data(self, paths: set[str], report: Callable[[str], None]) -> set[str]:
        """Returns the files with new content, except those that seem to be written by each reload itself."""
        marks = content_marks({path: Path(path) for path in paths})
        changed = {path for path in paths if path not in marks or marks[path] != self._marks.get(path)}
        self._marks = {path: mark for path, mark in self._marks.items() if path not in paths} | marks
        if time.monotonic() > self._reloaded + _LOOP_SECONDS:
            self._streaks.clear()
        self._streaks.update(changed)
        for path in (path for path in changed if self._streaks[path] == _LOOP_RELOADS + 1):
            report(f"Not reloaded: {path} keeps changing. If the code writes it, list it in .gitignore.")
        self._reloaded = time.monotonic() if changed else self._reloaded
        return {path for path in changed if self._streaks[path] <= _LOOP_RELOADS}


async def _changes(folders: set[Path], sources: _WatchedFiles) -> AsyncIterator[set[str]]:
    """Yields the changes to the sources in `folders` and to the files of the current skills, which may lie elsewhere.

    It also yields each time that watching has begun, even if nothing has changed.
    """

    def wanted() -> set[Path]:
        outside = (each for each in sources.skills if not any(map(each.is_relative_to, folders)))
        return folders | {each for each in outside if each.is_dir()}

    while True:
        watched, is_new = wanted(), True
        watching = awatch(
            *watched,
            watch_filter=sources.is_source,
            ignore_permission_denied=True,
            yield_on_timeout=True,
            rust_timeout=200,
        )
        async with aclosing(watching):
            async for changes in watching:
                if changes or is_new:
                    yield {path for _, path in changes}
                is_new = False
                if wanted() != watched:
                    break


async def reload_on_save(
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
    modules, starting, sources = False, True, _WatchedFiles()
    sources.follow(project)
    async for changes in _changes(folders, sources):
        data = {path for path in changes if sources.is_data(Path(path))}
        new_data = sources.changed_data(data, report)
        if changes and changes == data and not new_data and not starting:
            continue
        modules |= bool(new_data)
        for file in (path for path in changes if path.endswith(".py") or Path(path).is_dir()):
            # Python checks bytecode against the source's time in whole seconds, so it would miss a quick edit of the
            # same length.
            Path(cache_from_source(file)).unlink(missing_ok=True)
            modules = True
        try:
            await started.reload(project := read(), modules=modules)
        except (BadManifests, HiveletError) as error:
            started.supervisor.reload_error = str(error)
            report(f"{error}\nNot reloaded. The previous version keeps running.")
        else:
            modules = False
            sources.follow(project)
            changed(project)
            if changes and not starting:
                report(f"Reloaded. Changed: {', '.join(sorted({Path(each).name for each in changes})[:5])}")
        if starting:
            starting = False
            yield
