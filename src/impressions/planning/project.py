"""One run's settings and clips, and what follows from them."""

import math
import os
import shutil
import zlib
from collections.abc import Callable, Mapping
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from impressions.config import NoSettings, Section, Sources, load_settings
from impressions.dataset.clips import Clip
from impressions.dataset.discover import discover
from impressions.errors import UserError, first_few
from impressions.features.stages import LABEL_FREE, STAGES, TRAINED, files_read, with_upstream
from impressions.planning import paths
from impressions.planning.roster import Roster
from impressions.weights import UNTRAINED, is_url

WHISPER_SECONDS = 5
PATH_SETTINGS = ("action_units", "openface")


class Project:
    def __init__(self, config: Mapping[str, Any], command_of: Callable[[str], str] = lambda output: "") -> None:
        self.settings = load_settings(config)
        self.roster = Roster(self.settings)
        self.command_of = command_of
        self.data = None if self.settings.data == "demo" else user_path(self.settings.data)
        self.dataset = discover(self.settings, self.data, Path(paths.VIDEOS))
        self.clips = self.dataset.clips
        self.weights_folder = user_path(self.settings.weights_folder)
        self.shards = cache(self._shards)
        self._require_side_files()

    def stage_settings(self, stage: str) -> Section:
        settings = NoSettings() if stage in TRAINED else getattr(self.settings, stage, NoSettings())
        places = {name: str(user_path(value)) for name, value in settings if value and name in PATH_SETTINGS}
        return settings.model_copy(update=places)

    def _require_side_files(self) -> None:
        for stage in ("face", "behaviour"):
            settings = self.stage_settings(stage)
            if any(value and name in PATH_SETTINGS for name, value in settings):
                files = (files_read(stage, clip._replace(video=None), settings) for clip in self.clips)
                absent = sorted({str(path) for named in files for path in named.values() if not path.is_file()})
                if absent:
                    raise UserError(
                        f"{len(absent)} files that the {stage} settings call for are missing: {first_few(absent)}"
                    )

    @cached_property
    def has_videos(self) -> bool:
        return self.clips[0].video is not None

    @cached_property
    def stages(self) -> list[str]:
        """The label-free stages that the chosen models need."""
        wanted = [stage for model in self.roster.chosen for stage in self.roster.reads(model)] + [
            "probe"
        ] * self.has_videos
        return [stage for stage in with_upstream(wanted) if stage in LABEL_FREE]

    def require_videos(self, stage: str) -> None:
        if not self.has_videos:
            names = first_few([f"{clip.id}.mp4" for clip in self.clips])
            raise UserError(
                f"The {stage} stage needs videos, and all {len(self.clips)} are missing from {self.data}: {names}"
            )

    def require_labels(self) -> None:
        if not self.dataset.targets:
            raise UserError(f"{self.data} has no labels. Ask for `features`, or set data to a manifest that has them.")

    @cached_property
    def _untranscribed(self) -> int:
        return sum(clip.transcript is None and clip.video is not None for clip in self.clips)

    def weights_of(self, stage: str) -> str | None:
        if stage == "transcript":
            return "whisper" if self._untranscribed else None
        name = f"r2plus1d_{self.settings.r2plus1d.depth}" if stage == "r2plus1d" else stage
        return name if name in Sources.model_fields else None

    def source_of(self, weights: str) -> str:
        if self.settings.untrained and weights.startswith(("r2plus1d", "vggish")):
            return UNTRAINED
        source = getattr(self.settings.sources, weights)
        is_path = not is_url(source) and (user_path(source).exists() or source.endswith((".pt", ".pth")))
        return str(user_path(source)) if is_path else source

    def notes(self, model: str) -> list[str]:
        behind = self.roster.members if self.roster[model].family == "ensemble" else [model]
        applies = {
            "synthetic data": self.data is None,
            "untrained backbones": self.settings.untrained and any("r2plus1d" in self.roster.reads(m) for m in behind),
            "split by source": self.dataset.split_by_source,
        }
        return [note for note, true in applies.items() if true]

    def disk_need(self) -> str:
        """For 15-second clips: 7 chunks of R(2+1)D maps in fp16, and the crops."""
        maps = 7 * 16 * 128 * 2 * (14**2 + self.settings.r2plus1d.context_side**2) * ("r2plus1d" in self.stages)
        need, free = len(self.clips) * (maps + 4e6) / 1e9, shutil.disk_usage(".").free / 1e9
        return f"Features of {len(self.clips)} 15-second clips need {need:,.1f} GB of disk; {free:,.0f} GB are free."

    def seconds(self, stage: str) -> float:
        """Roughly what a stage costs for a clip, on one core."""
        if stage == "transcript":
            return STAGES[stage].seconds + WHISPER_SECONDS * self._untranscribed / len(self.clips)
        return STAGES[stage].seconds * (0.2 if self.data is None else 1)

    def _shards(self, stage: str) -> dict[int, list[Clip]]:
        """Clips by a hash of their id, so that a new clip disturbs one shard.

        The count balances one shard's length against all shards' start-up. It ignores `--cores`, so that a run can
        go on with other cores, and is a power of two, so that it rarely changes.
        """
        balance = math.sqrt(len(self.clips) * self.seconds(stage) / STAGES[stage].start_up)
        count = 2 ** max(0, math.floor(math.log2(balance)))
        shards: dict[int, list[Clip]] = {}
        for clip in self.clips:
            shards.setdefault(zlib.crc32(clip.id.encode()) % count, []).append(clip)
        return shards


def user_path(text: str) -> Path:
    """Relative to the working directory, as ever in Snakemake. If it is not there, to the shell's, which `-d` left."""
    path = Path(text).expanduser()
    # In the environment, so that cluster jobs, which start elsewhere, inherit it.
    typed = Path(os.environ.setdefault("IMPRESSIONS_STARTED_IN", os.environ.get("PWD", ".")), path)
    return (typed if typed.exists() and not path.exists() else path).resolve()
