"""Turns what a rule says into a recipe, and keeps the records of one run."""

import re
import shutil
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from impressions.features.pretrained.weights import obtained
from impressions.media.durations import largest, refuse_long
from impressions.models.registry import extensions_for
from impressions.planning import keeping
from impressions.planning.project import Project
from impressions.planning.session import Session
from impressions.runtime.errors import UserError
from impressions.runtime.progress import report_to, say
from impressions.storage import paths
from impressions.storage.code import Code
from impressions.storage.files import digest, write_text
from impressions.storage.layout import clip_file
from impressions.storage.recipes import Receipt, Recipe, accept, code_key

Function = Callable[[Any], Any]  # of a job's wildcards


@contextmanager
def plain_errors() -> Iterator[None]:
    """Snakemake would wrap any exception in a traceback."""
    try:
        yield
    except UserError as error:
        sys.exit(f"\nError: {error}\n")


def _stages_of(wildcards: Any, project: Project) -> list[str]:
    if model := wildcards.get("model"):
        return project.models[model].stages
    return [wildcards.stage] if wildcards.get("stage") else []


class Run:
    def __init__(self, workflow: Any, config: Mapping[str, Any]) -> None:
        report_to(sys.stderr)
        self.session = Session(workflow)
        with plain_errors():
            self.project = Project(config, self.session.imported)
        self.demo_by_default = "data" not in config and self.project.data is None
        self.planned: dict[str, str] = {}  # each output's recipe
        self.downloads: list[dict[str, Any]] = []

    def recipe(
        self, output: str, *, code: Function | None = None, stamps: Function | None = None, **given: Any
    ) -> Function:
        """A rule's input function. Any argument may be a function of the wildcards, as `arguments` for several is.

        The job's code is the module that its command names, unless `code` gives it from the wildcards.
        """

        @plain_errors()
        def planned(wildcards: Any) -> str:
            if (made := output.format(**wildcards)) not in self.planned:
                arguments = {name: own(wildcards) if callable(own) else own for name, own in given.items()}
                arguments |= arguments.pop("arguments", {})
                command = self.session.command_of(made)
                named = [f"impressions.{module}" for module in re.findall(r"impressions\.job ([\w.]+):", command)]
                own = Code.of(code(wildcards) if code else named, command)
                recipe = Recipe(
                    output=made,
                    arguments=to_jsonable_python(arguments),
                    code=own,
                    extensions=extensions_for(own.modules, _stages_of(wildcards, self.project)),
                    stamps=stamps(wildcards) if stamps else {},
                )
                self.planned[made] = self._written(recipe)
            return self.planned[made]

        return planned

    def _written(self, recipe: Recipe) -> str:
        since, receipt = self._forced_since, Receipt.of(recipe.output)
        if since and self.session.forces(recipe.output):
            write_text(Path(paths.FORCED, digest(recipe.output)), str(since))
        if receipt and self.session.is_touching():
            accept(recipe.code, receipt.code)
        recipe.fingerprint = digest(recipe.arguments, recipe.stamps, recipe.extensions, code_key(recipe.code))
        path = Path(paths.recipes(recipe.output), f"{digest(recipe.fingerprint, recipe.code.parts())}.json")
        due = self.session.main and not (receipt and receipt.holds_for(recipe))
        if due or not path.exists():
            recipe.planned = time.time_ns()
            write_text(path, recipe.model_dump_json(indent=1))
        if due and {"source", "revision"} <= recipe.arguments.keys():
            self.downloads.append(recipe.arguments)
        return str(path)

    @cached_property
    def _forced_since(self) -> int:
        """Starts the run's records. Forcing that was cut short goes on from where it was, if it is asked for again."""
        if self.demo_by_default and (record := Path(paths.DATA_RECORD)).exists():
            raise UserError(
                f"This folder holds a run on {record.read_text('utf-8')}, and the demo would replace its models.\n"
                "Repeat that run's --config, or use another folder with -d. To run the demo here anyway, add data=demo."
            )
        if self.session.main and self.project.settings.preset == "paper":
            say(self.project.disk_need())
        if self.session.main:
            self._refuse_long_videos()
        if not self.session.is_running():
            return 0
        self.session.prepare_to_run()
        unfinished = [int(path.read_text()) for path in Path(paths.FORCED).glob("[!.]*")]
        shutil.rmtree(paths.FORCED, ignore_errors=True)
        keeping.record(self.project)
        return min(unfinished, default=Path(paths.RUN_RECORD).stat().st_mtime_ns)  # by the file system's own clock

    def _refuse_long_videos(self) -> None:
        """Of those that have not been probed. A dry run has time only for the largest."""
        folder = Path(paths.features("probe"))
        new = [clip.video for clip in self.project.clips if clip.video and not clip_file(folder, clip.id).exists()]
        refuse_long(new if self.session.is_running() else largest(new))

    @plain_errors()
    def download(self) -> None:
        """Before any job starts, so that no long one is under way when a download fails."""
        for own in self.downloads if self.session.is_running() else ():
            if not own["untrained"]:
                obtained(own["name"], own["source"], Path(own["folder"]), own["revision"])

    def set_aside(self) -> None:
        if self.session.is_running() and paths.ACC in self.planned:
            keeping.set_aside(self.planned)
