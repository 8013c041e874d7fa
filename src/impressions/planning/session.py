"""What Snakemake was asked to do. Every use of what is not public in it is here; pyproject.toml bounds its version."""

import logging
import os
import shlex
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from impressions.config import workflow_folder
from impressions.storage import paths
from impressions.storage.code import PACKAGE
from impressions.storage.files import digest


class Session:
    """Most of this is known only once the rules are read, so input functions ask it, and the Snakefile does not."""

    def __init__(self, workflow: Any) -> None:
        self.workflow = workflow
        self.imported = str(workflow.basedir) != str(workflow.current_basedir)
        self.main = workflow.is_main_process  # and not a cluster job, which reads the Snakefile again

    def is_running(self) -> bool:
        return (
            self.main and self.workflow.executor_plugin is not None and not (self.workflow.dryrun or self.is_touching())
        )

    def is_touching(self) -> bool:
        return self.workflow.touch

    def on_cluster(self) -> bool:
        return self.workflow.non_local_exec

    def _rule_of(self, output: str) -> Any:
        return next(rule for rule in self.workflow.rules if rule.is_producer(output))

    def command_of(self, output: str) -> str:
        return self._rule_of(output).shellcmd or ""

    def asks_for(self, *names: str) -> bool:
        return any(str(target) in names for target in self.workflow.dag_settings.targets)

    def forces(self, output: str) -> bool:
        asked, names = self.workflow.dag_settings, (output, self._rule_of(output).name)
        named = any(str(name) in names for name in asked.forcerun)
        return asked.forceall or named or (asked.forcetargets and self.asks_for(*names))

    def use_this_code(self, shell: Any) -> None:
        """Jobs run the code that was digested and, unless conda gives them another, in Snakemake's own Python."""
        source, installed = PACKAGE.parent, workflow_folder().is_relative_to(PACKAGE)
        if any(method.name == "CONDA" for method in self.workflow.deployment_settings.deployment_method):
            if installed:  # among other packages, which must not hide the conda environment's
                (source := Path(paths.JOBS, "code", digest(str(PACKAGE)))).mkdir(parents=True, exist_ok=True)
                with suppress(FileExistsError):
                    (source / PACKAGE.name).symlink_to(PACKAGE)
            shell.prefix(f"set -euo pipefail; export PYTHONPATH={shlex.quote(str(source))}; ")
            return
        first = {"PATH": Path(sys.executable).parent} | ({} if installed else {"PYTHONPATH": source})
        for variable, place in first.items():
            os.environ[variable] = os.pathsep.join(filter(None, [str(place), os.environ.get(variable)]))

    def prepare_to_run(self) -> None:
        if not self.on_cluster():
            # Here, and not in a profile, where any other `resources` would replace it or be replaced by it.
            if "gpu" not in self.workflow.global_resources:
                self.workflow.register_resource("gpu", 1)
            # Its limit on submissions adds a timer for every finished job, until they take a whole core.
            self.workflow.scheduling_settings.max_jobs_per_timespan = None
        if not (self.imported or self.workflow.output_settings.verbose or self.workflow.output_settings.printshellcmds):
            for handler in logging.getLogger("snakemake.logging").handlers:
                if not isinstance(handler, logging.FileHandler):  # `--quiet rules` would hide failed jobs too
                    handler.addFilter(_is_news)


def _is_news(record: logging.LogRecord) -> bool:
    routine = str(getattr(record, "event", "")) in ("job_info", "job_started", "job_finished")
    return not (routine or str(record.msg).startswith("Select jobs"))
