"""The `impressions` command. Each subcommand imports what it needs, so that help is instant."""

import argparse
import os
import sys
from pathlib import Path

from impressions import process
from impressions.errors import UserError


def run(arguments: list[str]) -> None:
    from impressions.config import workflow_folder

    snakefile = workflow_folder() / "Snakefile"
    os.execv(sys.executable, [sys.executable, "-m", "snakemake", "--snakefile", str(snakefile), *arguments])


def fit_action_units(options: argparse.Namespace) -> None:
    from impressions.commands.fit_action_units import fit_action_units

    fit_action_units(options.videos, options.openface, options.output, options.most)


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(prog="impressions", description="Apparent personality from talking-head videos.")
    commands = top.add_subparsers(required=True, metavar="COMMAND")
    commands.add_parser("run", help="run the workflow in this folder; all arguments go to Snakemake")

    fit = commands.add_parser("fit-action-units", help="fit the action-unit estimator to your own OpenFace files")
    fit.add_argument("videos", type=Path, help="a folder of videos")
    fit.add_argument("openface", type=Path, help="a folder with CLIP.csv for each")
    fit.add_argument("-o", "--output", type=Path, default=Path("action_units.json"))
    fit.add_argument("--most", type=int, default=300, help="the most clips to use (default: %(default)s)")
    fit.set_defaults(command=fit_action_units)
    return top


def main() -> None:
    if sys.argv[1:2] == ["run"]:
        run(sys.argv[2:])
    options = parser().parse_args()
    process.prepare()
    try:
        with process.without_chatter():
            options.command(options)
    except (UserError, OSError) as error:
        sys.exit(f"Error: {error}")
