"""The memory, time and GPU that rules ask for. Memory and time double with each retry."""

import math
import os
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

from impressions.features.stages import STAGES
from impressions.planning.project import Project
from impressions.weights import is_at_hand

LARGE = 500  # clips from which a training job has use for several cores
SPARE = 3  # on measured times: other machines are slower, and other clips larger
GPU_MEMORY_MB = 3000  # of the host's, for CUDA's libraries

Resources = dict[str, Any]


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

    def fetching_threads(self, cores: int) -> int:
        """All cores if a download is due, so that no long job starts before it has had its chance to fail."""
        sources = [self.project.source_of(name) for name in map(self.project.weights_of, STAGES) if name]
        return 1 if all(is_at_hand(source, self.project.weights_folder) for source in sources) else cores

    def plain(self, minutes: float) -> Resources:
        return self._resources(1000, lambda _: 60 * minutes, lambda _: False)

    def stage(self, stage: str) -> Resources:
        def seconds(wildcards: Any) -> float:
            return len(self.project.shards(stage)[int(wildcards.shard)]) * self.project.seconds(stage)

        torch = stage == "segments" or self.project.weights_of(stage) is not None
        return self._resources(STAGES[stage].memory_mb, seconds, lambda _: torch)

    def training(self, seconds: float) -> Resources:
        """`seconds` is for a clip, over all epochs, on one core."""
        return self._resources(3000, lambda _: seconds * len(self.project.clips), lambda _: True)

    def prediction(self) -> Resources:
        project = self.project
        return self._resources(2000, lambda _: 0.05 * len(project.clips), lambda job: bool(project.reads(job.model)))

    def _resources(self, memory_mb: int, seconds: Callable[[Any], float], torch: Callable[[Any], bool]) -> Resources:
        def gpu(wildcards: Any) -> int:
            return int(self.gpu and torch(wildcards))

        return {
            "mem_mb": lambda wildcards, attempt: (memory_mb + GPU_MEMORY_MB * gpu(wildcards)) * 2 ** (attempt - 1),
            "runtime": lambda wildcards, attempt: math.ceil(10 + SPARE * seconds(wildcards) / 60) * 2 ** (attempt - 1),
            "gpu": gpu,
        }
