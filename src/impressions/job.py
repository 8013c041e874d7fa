"""Runs one job of the workflow: `python -m impressions.job MODULE:FUNCTION --recipe FILE --output FILE --NAME FILE...`

The function gets the recipe's arguments and the files that it has parameters for, in the types that it annotates.
"""

import errno
import importlib
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, get_origin, get_type_hints

from pydantic import TypeAdapter

from impressions.models.registry import extend
from impressions.runtime import process
from impressions.runtime.errors import UserError, first_few
from impressions.runtime.progress import log, report_to
from impressions.runtime.sections import flattened
from impressions.storage import paths
from impressions.storage.code import Code, module_digest, versions
from impressions.storage.files import digest, write_text
from impressions.storage.recipes import Job, Receipt, Recipe, code_key, content_of


class Vouching:
    """As a finder of imports, it makes sure that each module is still as the recipe has it at the moment it is read."""

    def __init__(self, code: Code) -> None:
        self.planned = code.modules
        for module in self.planned:
            self.find_spec(module)

    def find_spec(self, module: str, *_: object) -> None:
        if module in self.planned and module_digest(module) != self.planned[module]:
            raise UserError(f"{module} has changed since this run was planned. Run it again; finished work is kept.")


def run(target: str, files: dict[str, list[str]]) -> None:
    path = Path(*files.pop("recipe"))
    recipe = Recipe.model_validate_json(path.read_bytes())
    code = recipe.code.model_copy(update={"libraries": versions(recipe.code.libraries)})
    extend(recipe.extensions)
    sys.meta_path.insert(0, Vouching(code))
    forced = Path(paths.FORCED, digest(recipe.output))
    job = Job(code.digest, code_key(code), int(forced.read_text()) if forced.exists() else 0)
    outputs = files["output"]
    inputs = {
        file: content_of(Path(file)) for own in files.values() for file in own if file not in (*outputs, str(path))
    }
    log.debug("Why this job runs:\n  %s", "\n  ".join(_reasons(recipe, inputs, job)) or "Snakemake asked for it")

    module, name = target.split(":")
    function = getattr(importlib.import_module(f"impressions.{module}"), name)
    kept = function(**_typed(function, recipe.arguments | {"job": job}, files)) or ()

    made = {file: content_of(Path(file)) for file in outputs}
    receipt = Receipt(
        recipe=path, fingerprint=recipe.fingerprint, code=code, inputs=inputs, outputs=made, kept=list(map(str, kept))
    )
    write_text(Path(paths.receipt(recipe.output)), receipt.model_dump_json())
    for spent in {forced, *path.parent.glob("*.json")} - {path}:
        spent.unlink(missing_ok=True)


def _typed(function: Any, arguments: dict[str, Any], files: dict[str, list[str]]) -> dict[str, Any]:
    hints = get_type_hints(function, include_extras=True)
    several = {name for name, hint in hints.items() if get_origin(hint) in (list, Sequence)}
    given = {name: own if name in several else next(iter(own), None) for name, own in files.items()} | arguments
    return {name: TypeAdapter(hint).validate_python(given[name]) for name, hint in hints.items() if name in given}


def _reasons(recipe: Recipe, inputs: dict[str, str], job: Job) -> Iterator[str]:
    if job.forced_since:
        yield "it was forced"
    if not (last := Receipt.of(recipe.output)) or not last.recipe.exists():
        yield "it has not run before"
        return
    earlier = Recipe.model_validate_json(last.recipe.read_bytes())
    for kind, now, before in (
        ("module", recipe.code.modules, last.code.modules),
        ("library", recipe.code.libraries, earlier.code.libraries),
        ("the rule's", {"command": recipe.code.command}, {"command": last.code.command}),
        ("input", inputs, last.inputs),
        ("file of", recipe.stamps, earlier.stamps),
    ):
        if changed := [name for name in now | before if now.get(name) != before.get(name)]:
            yield f"{kind} {first_few(changed, 20)} changed"
    now, before = flattened(recipe.arguments), flattened(earlier.arguments)
    changed = [name for name in now | before if now.get(name) != before.get(name)]
    yield from (f"{name} was {before.get(name)!r:.60}, and is {now.get(name)!r:.60}" for name in changed[:20])
    if lost := [file for file in last.kept if not Path(file).exists()]:
        yield f"gone: {first_few(lost)}"


def main() -> None:
    process.prepare()
    # The rule sends stderr, with the libraries' chatter, to the log. Our progress goes to the terminal too.
    report_to(*[] if sys.stderr.isatty() else [sys.stdout], logged=sys.stderr)
    target, *words = sys.argv[1:]
    files: dict[str, list[str]] = {}
    for word in words:
        if word.startswith("--"):
            files[option := word[2:]] = []
        else:
            files[option].append(word)
    try:
        run(target, files)
    except UserError as error:
        log.error("\nError: %s\n", error)
        sys.exit(1)
    except Exception as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            log.error("\nError: the disk is full (%s). Free some space and run again; finished work is kept.\n", error)
        else:
            log.exception("The job failed.")
        sys.exit(1)
    process.leave()


if __name__ == "__main__":
    main()
