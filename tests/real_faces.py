"""A study cut from the sample: 3-second windows with no sound, labelled by playback speed and by OpenFace's values."""

import random
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np
import pandas as pd
from filming import write_video
from running import read_rows, write_rows

from impressions.evaluation.uncertainty import interval
from impressions.media.timeline import nearest
from impressions.media.video import Video
from impressions.storage.files import digest

SECONDS, RATE, WINDOWS, LONGEST_SIDE = 3, 30, 6, 640
# Speed is in doublings. The others are the mean of AU12, and the deviation of AU25.
TARGETS = {"speed": (-1, 1), "smile": (0, 5), "mouth_movement": (0, 2.5)}
MOTION = ("speed", "mouth_movement")
FOLDS, SEED = 4, "check"


class Score(NamedTuple):
    accuracy: float
    low: float
    high: float
    pearson: float


def film_windows(sample, folder, held=False):
    """The manifest's rows, with no split. With `held`, each window shows only its first frame."""
    (folder / "videos").mkdir(parents=True)
    with ThreadPoolExecutor(2) as pool:
        clips = pool.map(lambda row: list(_windows(sample, row, folder, held)), read_rows(sample / "manifest.csv"))
        return [row for rows in clips for row in rows]


def _windows(sample, row, folder, held):
    video = Video(sample / row["video"])
    times, frames = zip(*((frame.time, _shrunk(frame.rgb)) for frame in video.frames()), strict=True)
    openface = pd.read_csv(sample / f"openface/{video.path.stem}.csv", skipinitialspace=True)
    generator = random.Random(f"{SEED} {video.path.stem}")
    # Everyone is shown at every speed, so that knowing the person tells nothing.
    for index, step in enumerate(generator.sample(range(WINDOWS), WINDOWS)):
        speed = -1 + 2 * (step + generator.random()) / WINDOWS
        shown = np.arange(SECONDS * RATE) / RATE * 2**speed
        shown = nearest(np.array(times), shown + (times[-1] - shown[-1]) * index / (WINDOWS - 1))
        values = openface.iloc[shown.clip(max=len(openface) - 1)]
        path = folder / f"videos/{video.path.stem}-{index}.mp4"
        write_video(path, [frames[shown[0] if held else frame] for frame in shown], RATE)
        labels = {"speed": speed, "smile": values["AU12_r"].mean(), "mouth_movement": values["AU25_r"].std()}
        yield {"video": path, "source": row["source"], **{name: f"{value:.4f}" for name, value in labels.items()}}


def _shrunk(rgb):
    size = np.array(rgb.shape[1::-1]) * min(1, LONGEST_SIDE / max(rgb.shape))
    return cv2.resize(rgb, tuple(size.astype(int) // 2 * 2), interpolation=cv2.INTER_AREA)


def split_of(source, people, fold):
    """People take turns in the test split, and a fifth of the others validate."""
    others = [person for index, person in enumerate(people) if index % FOLDS != fold]
    return "test" if source not in others else "validation" if others.index(source) % 5 == fold else "train"


def held_out_scores(work, rows, models):
    """{(model, target): Score}, with each window predicted by the fold that did not see its person."""
    people = sorted({row["source"] for row in rows}, key=lambda source: digest(SEED, source))
    work.configure(data=str(work.folder / "manifest.csv"), targets=list(TARGETS))
    work.configure(label_range={name: list(span) for name, span in TARGETS.items()})
    models, predicted = ["mean", *models], {}
    for fold in range(FOLDS):
        write_rows(work.folder / "manifest.csv", [r | {"split": split_of(r["source"], people, fold)} for r in rows])
        work.run(targets=[f"results/predictions/{model}.csv" for model in models])
        for model in models:
            table = read_rows(work.results / f"predictions/{model}.csv")
            predicted |= {(model, row["clip"]): row for row in table if row["split"] == "test"}
    scores = {}
    for model, (target, (low, high)) in product(models, TARGETS.items()):
        pairs = np.array([(predicted[model, row["video"].stem][target], row[target]) for row in rows], float)
        accuracy = 1 - np.abs(pairs[:, 0] - pairs[:, 1]) / (high - low)
        ends = interval(accuracy, [row["source"] for row in rows])
        scores[model, target] = score = Score(accuracy.mean(), *ends, np.corrcoef(pairs.T)[0, 1])
        print(f"{model:24}{target:16}" + "ACC {:.4f} ({:.4f}-{:.4f}), r {:.2f}".format(*score))
    return scores
