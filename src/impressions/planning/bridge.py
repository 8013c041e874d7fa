"""Connects the plans to Snakemake."""

import os
import re
import shlex
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from impressions.config import workflow_folder
from impressions.errors import UserError
from impressions.files import digest, write_text
from impressions.planning import paths
from impressions.planning.code_digest import PACKAGE
from impressions.planning.plans import Job, discard_stored, write_plan
from impressions.planning.project import Project


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except UserError as error:
        # Snakemake would wrap any exception in a traceback.
        print(f"\nError: {error}\n", file=sys.stderr, flush=True)
        os._exit(1)


class Bridge:
    def __init__(self, workflow: Any, config: Mapping[str, Any]) -> None:
        self.workflow = workflow
        with _plain_errors():
            self.project = Project(config, self._command_of)
        self._demo_by_default = "data" not in config and self.project.data is None
        if self.project.settings.preset == "paper" and workflow.is_main_process:
            print(self.project.disk_need(), file=sys.stderr)
        self._inputs: dict[object, dict[str, Any]] = {}

    def _command_of(self, output: str) -> str:
        return next(rule.shellcmd for rule in self.workflow.rules if rule.is_producer(output))

    def inputs(self, job: Callable[..., Job], *arguments: object) -> Callable[[Any], dict[str, Any]]:
        """A rule's input function. The job is given the project, these arguments and the wildcards."""

        def planned(wildcards: Any) -> dict[str, Any]:
            key = job, arguments, tuple(wildcards.items())
            if key not in self._inputs:
                with _plain_errors():
                    self._protect_real_run()
                    plan = job(self.project, *arguments, **dict(wildcards.items()))
                path = write_plan(plan, self.workflow.is_main_process)
                self._inputs[key] = {"plan": path, "needs": list(plan.needs)}
            return self._inputs[key]

        return planned

    def _protect_real_run(self) -> None:
        """Forgetting `--config` must not put the demo's models in the place of real ones."""
        if self._demo_by_default and (record := Path(paths.DATA_RECORD)).exists():
            raise UserError(
                f"This folder holds a run on {record.read_text('utf-8')}, and the demo would replace its models.\n"
                "Repeat that run's --config, or use another folder with -d. To run the demo here anyway, add data=demo."
            )

    def start(self) -> None:
        if self.project.data:
            write_text(Path(paths.DATA_RECORD), str(self.project.data))
        else:
            Path(paths.DATA_RECORD).unlink(missing_ok=True)
        self._discard_forced()
        self._stop_polling()

    def in_play(self, output: str) -> Callable[[], bool]:
        """Whether a file has been made before, or is asked for now."""
        return lambda: Path(output).exists() or output in map(str, self.workflow.dag_settings.targets)

    def shell_prefix(self) -> str:
        """Jobs run the code that was digested and, unless conda gives them another, in Snakemake's own Python."""
        conda = any(method.name == "CONDA" for method in self.workflow.deployment_settings.deployment_method)
        exports = [] if conda else [f'PATH={shlex.quote(str(Path(sys.executable).parent))}:"$PATH"']
        source, installed = PACKAGE.parent, workflow_folder().is_relative_to(PACKAGE)
        if conda and installed:
            # Installed among other packages, which must not hide the conda environment's.
            source = Path(paths.JOBS, "code", digest(str(PACKAGE)))
            source.mkdir(parents=True, exist_ok=True)
            with suppress(FileExistsError):
                (source / PACKAGE.name).symlink_to(PACKAGE)
        exports += [f"PYTHONPATH={shlex.quote(str(source))}"] * (conda or not installed)
        return "set -euo pipefail; " + "".join(f"export {variable}; " for variable in exports)

    def _stop_polling(self) -> None:
        """Snakemake's limit on submissions adds a timer for every finished job, until they take a whole core."""
        if self.workflow.local_exec:
            self.workflow.scheduler.job_rate_limiter = None

    def _discard_forced(self) -> None:
        """Jobs reuse what they have stored, so `--forcerun` has to take it away. Resuming a killed run must not."""
        asked, dag = self.workflow.dag_settings, self.workflow.dag
        named = set(map(str, asked.forcerun))
        for job in dag.needrun_jobs():
            forced = asked.forceall or (asked.forcetargets and job in dag.targetjobs)
            if (forced or named & {job.rule.name, *map(str, job.output)}) and (plan := job.input.get("plan")):
                discard_stored(str(plan))

    def models_of(self, *families: str) -> str:
        """A pattern for the names of these families' models."""
        return "|".join(re.escape(m.name) for m in self.project.roster.known.values() if m.family in families)
