# From talking-head videos to apparent Big Five scores. The settings and their defaults are in config.yaml.

import re
import sys
from pathlib import Path

from snakemake.utils import min_version

min_version("9.27")

# A checkout runs its own code, whatever else is installed.
sys.path.insert(0, str(Path(workflow.basedir, "src")))

from impressions.features.stages import LABEL_FREE, STAGES
from impressions.planning import feature_jobs, model_jobs, paths
from impressions.planning.bridge import Bridge
from impressions.planning.needs import Needs

bridge = Bridge(workflow, config)
project = bridge.project
needs = Needs(project, on_cluster=lambda: workflow.non_local_exec)
ENVIRONMENT = Path(workflow.basedir, "envs", "conda.yaml")
FEATURES = [*map(paths.index, LABEL_FREE), paths.QC, paths.QC_PASSED]

shell.prefix(bridge.shell_prefix())


wildcard_constraints:
    shard=r"\d+",
    model="|".join(map(re.escape, project.roster.known)),
    owner=bridge.models_of("spectral"),


rule all:
    input:
        paths.REPORT if project.dataset.targets else FEATURES,


include: "workflow/rules/data.smk"
include: "workflow/rules/features.smk"
include: "workflow/rules/models.smk"
include: "workflow/rules/results.smk"


onstart:
    bridge.start()
