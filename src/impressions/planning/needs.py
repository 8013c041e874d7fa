"""The memory, time and GPU that rules ask for. Memory and time double with each retry."""

import math
import os
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from impressions.config import CrossAttentionSettings, FusionSettings, Section
from impressions.features.stages import STAGES
from impressions.planning.project import Project
from impressions.planning.roster import NETWORKS
from impressions.weights import is_at_hand

LARGE = 500  # clips from which a training job has use for several cores
ALL_CORES = 4096  # Snakemake scales it down to those it has
SPARE = 3  # on measured times: other machines are slower, and other clips larger
GPU_MEMORY_MB = 3000  # of the host's, for CUDA's libraries

FINE_TUNING_SECONDS = 20  # for a clip and epoch, on one core

Resources = dict[str, Any]


class Need(NamedTuple):
    memory_mb: int
    seconds: float
    torch: bool = False  # and so can use a GPU


class Needs:
    def __init__(self, project: Project, on_cluster: Callable[[], bool]) -> None:
        self.project, self.on_cluster = project, on_cluster
        self.training_threads = 8 if len(project.clips) >= LARGE else 1

    @cached_property
    def gpu(self) -> bool:
        """A login node cannot tell what compute nodes have, so on a cluster `auto` asks for a GPU."""
        if self.project.settings.device != "auto":
            return self.project.settings.device == "cuda"
        # Asking torch would add seconds to every dry run.
        return self.on_cluster() or (Path("/dev/nvidiactl").exists() and os.environ.get("CUDA_VISIBLE_DEVICES") != "")

    @property
    def fetching_threads(self) -> int:
        """All cores if a download is due, so that no long job starts before it has had its chance to fail."""
        sources = [self.project.source_of(name) for name in map(self.project.weights_of, self.project.stages) if name]
        return 1 if all(is_at_hand(source, self.project.weights_folder) for source in sources) else ALL_CORES

    def plain(self, minutes: float) -> Resources:
        return self._resources(lambda _: Need(1000, 60 * minutes))

    def stage(self, stage: str) -> Resources:
        def need(wildcards: Any) -> Need:
            seconds = len(self.project.shards(stage)[int(wildcards.shard)]) * self.project.seconds(stage)
            return Need(STAGES[stage].memory_mb, seconds, stage == "segments" or bool(self.project.weights_of(stage)))

        return self._resources(need)

    def training(self, seconds: float) -> Resources:
        """`seconds` is for a clip, over all epochs, on one core."""

        def need(wildcards: Any) -> Need:
            settings, clips = self.project.roster[wildcards.model].settings, len(self.project.clips)
            if isinstance(settings, FusionSettings):
                kernels = len(settings.views) * len(settings.sharpness) + 3
                return Need(1000 + round(kernels * 4e-6 * clips**2), seconds * clips)
            if epochs := _fine_tuning_epochs(settings):
                return Need(12_000, (seconds + epochs * FINE_TUNING_SECONDS / (50 if self.gpu else 1)) * clips, True)
            return Need(3000 if self.project.settings.r2plus1d.context_side <= 7 else 8000, seconds * clips, True)

        return self._resources(need)

    def prediction(self) -> Resources:
        def need(wildcards: Any) -> Need:
            model = self.project.roster[wildcards.model]
            memory_mb, seconds = (4000, 5) if _fine_tuning_epochs(model.settings) else (2000, 0.05)
            return Need(memory_mb, seconds * len(self.project.clips), model.family in NETWORKS)

        return self._resources(need)

    def _resources(self, need: Callable[[Any], Need]) -> Resources:
        def gpu(wildcards: Any) -> int:
            return int(self.gpu and need(wildcards).torch)

        def mem_mb(wildcards: Any, attempt: int) -> int:
            return (need(wildcards).memory_mb + GPU_MEMORY_MB * gpu(wildcards)) * 2 ** (attempt - 1)

        def runtime(wildcards: Any, attempt: int) -> int:
            return math.ceil(10 + SPARE * need(wildcards).seconds / 60) * 2 ** (attempt - 1)

        return {"mem_mb": mem_mb, "runtime": runtime, "gpu": gpu}


def _fine_tuning_epochs(settings: Section) -> int:
    return settings.fine_tuning.epochs if isinstance(settings, CrossAttentionSettings) else 0
