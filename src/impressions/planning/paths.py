"""Where things are under the working directory."""

from impressions.features.stages import TRAINED

JOBS = "results/.jobs"
DATA_RECORD = f"{JOBS}/data.txt"
VIDEOS = "results/videos"
VIDEOS_READY = f"{JOBS}/videos.json"
QC, QC_PASSED = "results/qc.csv", f"{JOBS}/qc_passed"
SCORES = {name: f"results/{name}.csv" for name in ("acc", "metrics", "comparisons", "leakage", "groups", "seeds")}
ACC, ABLATIONS = SCORES["acc"], "results/ablations.csv"
REPORT, BENCHMARKS = "results/report.html", "results/benchmarks"
DEFAULT_OWNER = "spectral"


def model(name: str) -> str:
    return f"results/models/{name}"


def card(name: str) -> str:
    return f"{model(name)}/model.json"


def checkpoints(name: str) -> str:
    return f"{JOBS}/checkpoints/{name}"


def predictions(name: str) -> str:
    return f"results/predictions/{name}.csv"


def weights(name: str) -> str:
    return f"results/weights/{name}.json"


def segment_weights(owner: str) -> str:
    return f"{model(owner)}/segments/weights.json"


def unpacked(archive: str) -> str:
    return f"{JOBS}/unpacked/{archive}"


def features(stage: str, owner: str = DEFAULT_OWNER) -> str:
    """The folder of a stage's clips. `owner` is the model whose training a trained stage depends on."""
    return (
        f"{model(owner)}/features/{stage}"
        if stage in TRAINED and owner != DEFAULT_OWNER
        else f"results/features/{stage}"
    )


def index(stage: str, owner: str = DEFAULT_OWNER) -> str:
    return f"{features(stage, owner)}.h5"


def shard(stage: str, number: int | str, owner: str = DEFAULT_OWNER) -> str:
    return f"{JOBS}/shards/{stage}/{owner}/{number}" if stage in TRAINED else f"{JOBS}/shards/{stage}/{number}"
