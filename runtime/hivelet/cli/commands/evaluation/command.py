"""Runs an evaluation from its flags to its exit status. Everything is checked before the first case runs."""

import asyncio
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn, TimeRemainingColumn

from hivelet.base.saving import replace_file
from hivelet.base.values import Json
from hivelet.cli.commands.evaluation import report
from hivelet.cli.commands.evaluation.trials import Trials
from hivelet.cli.commands.runs.send import member
from hivelet.cli.exit_codes import Exit
from hivelet.cli.output.text import note, print_result
from hivelet.cli.signals import run_until_signal
from hivelet.client.connect import connect
from hivelet.client.dev import running_dev
from hivelet.client.options import ConnectionOptions
from hivelet.client.remote import Remote, sender_to
from hivelet.errors import HiveletError, Reason, suggest
from hivelet.evaluation.cases import read_cases
from hivelet.evaluation.choosing import choose
from hivelet.evaluation.junit import junit_xml
from hivelet.evaluation.results import CaseResult, Changes, SavedResults, Totals


@dataclass(frozen=True)
class EvalOptions:
    cases: Path
    to: str | None
    models: str | None
    repeat: int
    is_dry: bool
    save: Path | None
    baseline: Path | None
    junit: Path | None
    judge: str | None
    parallel: int
    approves: bool
    as_json: bool


@dataclass(frozen=True)
class LocalOptions:
    paths: list[Path]
    model: str | None
    base_url: str | None
    secrets: list[str]


def _bad(message: str) -> HiveletError:
    return HiveletError(Reason.INVALID_INPUT, message)


def _check_outputs(options: EvalOptions) -> None:
    taken = {options.cases.resolve(): "--cases"}
    for flag, file in (("--save", options.save), ("--junit", options.junit)):
        if file is None:
            continue
        if (other := taken.setdefault(file.resolve(), flag)) != flag:
            raise _bad(f"`{flag}` would overwrite the file of `{other}`. Name another.")
        folder = next(each for each in file.resolve().parents if each.exists())
        if file.is_dir() or not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise _bad(f"{file} cannot be written. Check `{flag}`.")


class Evaluation:
    def __init__(self, options: EvalOptions) -> None:
        _check_outputs(options)
        self._options, self._cases = options, read_cases(options.cases)
        self._baseline = options.baseline and SavedResults.read(options.baseline)
        self._results: list[CaseResult] = []
        self._unpriced: list[str] = []

    def _models(self, remote: Remote) -> list[str | None]:
        """Returns the profile for each pass over the cases. None leaves the choice to the manifests."""
        options = self._options
        if not (options.models or options.judge):
            return [None]
        profiles = {each["model"]: each for each in remote.request("GET", "", area="/models")}
        named = [each.strip() for each in (options.models or "").split(",") if each.strip()]
        wanted = sorted(profiles) if named == ["all"] else list(dict.fromkeys(named))
        if options.models and not wanted:
            raise _bad("There is no CapabilityProfile for `--models`. Add one for each model that you want to try.")
        for name in filter(None, [*wanted, options.judge]):
            if name not in profiles:
                raise _bad(f"There is no CapabilityProfile `{name}`. {suggest(name, profiles)}")
        self._unpriced = [name for name in wanted if "usd" not in profiles[name]]
        return [*wanted] or [None]

    def _baseline_for(self, model: str | None) -> list[CaseResult]:
        """Returns the baseline's results for this model. A baseline of one model can be compared with any other."""
        saved = self._baseline.results if self._baseline else []
        if len(models := {each.model for each in saved}) > 1 and model not in models:
            raise _bad(
                "The baseline has several models. Pass `--models` with some of those, to compare like with like."
            )
        return [each for each in saved if len(models) == 1 or each.model == model]

    async def run(self, remote: Remote, to: str | None) -> int:
        options, console = self._options, Console(stderr=True)
        target, models = await asyncio.to_thread(lambda: (member(remote, to).name, self._models(remote)))
        for model in models:
            self._baseline_for(model)
        other = self._baseline and self._baseline.target != target and f" The baseline is of `{self._baseline.target}`."
        note(f"Evaluating `{target}` in `{remote.namespace}`.{other or ''}")
        trials = Trials(remote, target, options.cases, options.is_dry, options.approves, options.judge or "")
        planned = [(case, model, n + 1) for model in models for case in self._cases for n in range(options.repeat)]
        columns = BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), TimeRemainingColumn()
        progress = Progress(
            *columns, console=console, disable=not console.is_terminal, transient=True, redirect_stdout=False
        )
        bar, threads = progress.add_task("", total=len(planned)), ThreadPoolExecutor(options.parallel)
        running = [threads.submit(trials.run, *each) for each in planned]
        try:
            for each in running:
                each.add_done_callback(lambda _: progress.advance(bar))
            for each in running:
                with progress:
                    self._results.append(await asyncio.wrap_future(each))
                report.print_case(self._results[-1], options.repeat > 1, options.as_json)
        finally:
            if len(self._results) < len(planned):
                threads.shutdown(wait=False, cancel_futures=True)
                await asyncio.to_thread(trials.stop)
            await asyncio.to_thread(threads.shutdown)
        self._write(target)
        return self._conclude(models)

    def _write(self, target: str) -> None:
        options = self._options
        try:
            if options.junit:
                replace_file(options.junit, [junit_xml(target, self._results)])
            if options.save and all(each.outcome == "error" for each in self._results):
                note(f"No case was graded, so {options.save} was not written.")
            elif options.save:
                replace_file(
                    options.save,
                    [SavedResults(format=1, target=target, results=self._results).model_dump_json(indent=1).encode()],
                )
        except OSError as error:
            raise _bad(f"{error.filename}: {error.strerror}.") from None

    def _conclude(self, models: list[str | None]) -> Exit:
        """Prints the summary. With several models, the exit status is that of the one that is picked."""
        results, as_json, lines = self._results, self._options.as_json, list[str]()
        every, more = [Totals.of(results, model) for model in models], dict[str, Json]()
        totals = every[0]
        if self._options.models:
            verdict = choose(results, self._unpriced)
            totals = next(each for each in every if not verdict or each.model == verdict.model)
            manifest = report.manifest_lines(verdict.model, results) if verdict else ""
            lines += report.verdict_lines(verdict, manifest)
            more["models"] = [each.model_dump(mode="json") for each in every]
            more["choice"] = (
                asdict(verdict) | {"manifest": manifest, "advice": " ".join(lines[:-1])} if verdict else None
            )
            if not as_json:
                print_result(False, None, "")
                report.print_models(every, self._unpriced)
        else:
            lines.append(report.totals_text(totals))
        has_failed = bool(totals.failed)
        if self._baseline is not None:
            own = [each for each in results if each.model == totals.model]
            changes = Changes.of(self._baseline_for(totals.model), own)
            lines += report.change_lines(changes)
            more["baseline"], has_failed = asdict(changes), bool(changes.worse or changes.new_failures)
        print_result(as_json, totals.model_dump(mode="json") | more, "\n".join(["", *lines]))
        return Exit.FAILED if has_failed else Exit.INCOMPLETE if any(each.errors for each in every) else Exit.DONE


def _locally(evaluation: Evaluation, local: LocalOptions, to: str | None) -> int:
    from hivelet.cli.commands.project import inputs
    from hivelet.local import platform

    project = inputs.project(local.paths or [Path()], local.model, local.base_url, local.secrets)
    namespace, name = inputs.target_of(project, to)

    async def main() -> int:
        async with platform.start(project, note, token=os.environ.get("HIVELET_TOKEN")) as started:
            return await evaluation.run(Remote(namespace, started.tokens.owner_token, sender_to(started.url, "")), name)

    return run_until_signal(main(), Exit.INTERRUPTED)


def run_cases(options: EvalOptions, local: LocalOptions, connection: ConnectionOptions) -> int:
    """Uses a cluster only if a flag names one, because the cases may call real tools."""
    evaluation, names_gateway = Evaluation(options), connection != ConnectionOptions()
    is_local = bool(local.paths or local.model or local.base_url or local.secrets)
    if is_local and names_gateway:
        raise _bad("PATH, `--model` and `--secret` run the cases locally, so they do not go with a cluster's flags.")
    if local.model and options.models:
        raise _bad("`--model` replaces every profile, so it does not go with `--models`.")
    if is_local or not (names_gateway or running_dev()):
        return _locally(evaluation, local, options.to)
    return run_until_signal(evaluation.run(connect(connection), options.to), Exit.INTERRUPTED)
