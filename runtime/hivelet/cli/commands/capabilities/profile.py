"""Implements `hivelet capabilities profile`. A local swarm runs the samples in batches, and each batch is saved."""

import tempfile
import uuid
from dataclasses import dataclass
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from hivelet.base.yaml.text import yaml_text
from hivelet.capabilities.files import as_entry
from hivelet.capabilities.measurement import Measurement
from hivelet.cli.commands.capabilities.profile_files import ProfileFile
from hivelet.cli.commands.project.run import follow
from hivelet.cli.exit_codes import Exit
from hivelet.cli.output import bars
from hivelet.cli.output.task_tree import Display
from hivelet.cli.output.text import print_json
from hivelet.cli.signals import run_until_signal
from hivelet.gateway.core.submissions import Submission
from hivelet.local import platform
from hivelet.local.project import USER, Project
from hivelet.resources.base import GROUP, VERSION
from hivelet.resources.manifests import load

_SWARM = "probes"
_NO_TERMINAL = (
    "The probes for code run programs that the model wrote, outside any sandbox, and there is no terminal to ask at. "
    "Pass `--yes` to allow it."
)


@dataclass
class _Profiler:
    file: ProfileFile
    measurement: Measurement
    yes: bool
    display: Display

    async def _batch(self, started: platform.LocalPlatform) -> Exit | None:
        runs, id = await started.runs("default"), uuid.uuid4().hex
        await runs.submit(Submission.measuring(id, _SWARM, USER, self.measurement, batches=1))
        outcome = (await follow(started, "default", id, self.display, self.yes)).outcome
        if outcome is None or outcome.error:
            self.display.print_message(
                f"{outcome.error.reason}: {outcome.error.message}" if outcome and outcome.error else _NO_TERMINAL
            )
            return Exit.FAILED if outcome else Exit.PERSON_NEEDED
        self.measurement = Measurement.model_validate(outcome.value)
        self.file.save(self.measurement)
        return None

    async def run(self, project: Project) -> int:
        console = Console(stderr=True)
        columns = TextColumn("{task.description:<30}"), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
        progress = Progress(*columns, console=console, disable=not console.is_terminal, transient=True)
        bar, shown = progress.add_task("", total=1), None
        async with platform.start(project, self.display.print_message) as started:
            try:
                progress.start()
                while upcoming := self.measurement.next_batch():
                    probe = upcoming[0]
                    progress.update(bar, completed=self.measurement.progress, description=probe.id)
                    # An approval prompt needs the terminal for itself.
                    if probe.dimension == "code_generation" and not self.yes:
                        progress.stop()
                    if probe != shown and not progress.live.is_started:
                        self.display.print_message(f"{self.measurement.progress:4.0%}  {probe.id}")
                    shown = probe
                    if status := await self._batch(started):
                        return status
            finally:
                progress.stop()
        return Exit.DONE


def measure_model(file: ProfileFile, measurement: Measurement, yes: bool, as_json: bool) -> int:
    session = _Profiler(file, file.resumed(measurement), yes, Display(quiet=True))
    if session.measurement.samples:
        session.display.print_message(f"Resuming from the {session.measurement.samples} samples so far.")
    file.check_writable()
    swarm = {"kind": "Swarm", "metadata": {"name": _SWARM}, "spec": {"zombies": {"tools": ["run_python"]}}}
    with tempfile.TemporaryDirectory(prefix="hivelet-probes-") as folder:
        (path := Path(folder, "swarm.yaml")).write_text(
            yaml_text({"apiVersion": f"{GROUP}/{VERSION}", **swarm}), "utf-8"
        )
        status = run_until_signal(session.run(Project(load([path]), file.model)), Exit.INTERRUPTED)
    done = session.measurement
    if status == Exit.DONE:
        file.save(done)
        if as_json:
            print_json(as_entry(file.profile(done)))
        else:
            bars.show(file.profile(done), None)
        if cut := sum(tally.cut for tally in done.tallies.values()):
            session.display.print_message(
                f"{cut} wrong replies had been cut off. A higher `--max-tokens` may raise the scores."
            )
    elif done.samples and file.path:
        session.display.print_message(f"The {done.samples} samples so far are kept. Run the same command to resume.")
    return status
