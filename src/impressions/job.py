"""Runs one job of the workflow from its plan: `python -m impressions.job PLAN`."""

import errno
import importlib
import json
import sys
from pathlib import Path
from typing import Any, get_type_hints

from pydantic import TypeAdapter

from impressions import process
from impressions.errors import UserError
from impressions.progress import log, report_to


def run(path: Path) -> None:
    plan = json.loads(path.read_bytes())
    arguments = plan["arguments"]
    if plan["skip"]:
        arguments = _without(arguments, set(json.loads(Path(plan["skip"]).read_bytes())))
    module, name = plan["function"].split(":")
    function = getattr(importlib.import_module(f"impressions.{module}"), name)
    function(**_typed(function, arguments))
    # Any other plan for this job must look new when it comes back, for its result is now gone.
    for other in path.parent.glob("*.json"):
        if other.name != path.name:
            other.unlink(missing_ok=True)


def _typed(function: Any, arguments: dict[str, Any]) -> dict[str, Any]:
    """Turn JSON into the types that the function's annotations name."""
    hints = get_type_hints(function)
    return {name: TypeAdapter(hints[name]).validate_python(value) for name, value in arguments.items()}


def _without(arguments: dict[str, Any], skipped: set[str]) -> dict[str, Any]:
    if "lesson" in arguments:
        return arguments | {"lesson": _without(arguments["lesson"], skipped)}
    return arguments | {"clips": [clip for clip in arguments["clips"] if clip["id"] not in skipped]}


def main() -> None:
    process.prepare()
    # The rule sends stderr, with the libraries' chatter, to the log. Our own lines go to the terminal too.
    report_to(sys.stderr, *[] if sys.stderr.isatty() else [sys.stdout])
    try:
        run(Path(sys.argv[1]))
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
