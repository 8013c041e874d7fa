"""A tiny download in ChaLearn's layout, with made-up names and labels."""

import pickle

import numpy as np
from zipping import zipped

KEYS = {"IMPRESSIONS_ARCHIVE_KEYS": "inner-secret outer-secret"}
NAMES = {
    "training": ["-aaaaaaaaaa.001", "bbbbbbbbbbb.000", "bbbbbbbbbbb.001"],
    "validation": ["ccccccccccc.002"],
    "test": ["bbbbbbbbbbb.003"],
}
TRAITS = {"openness": 0.1, "conscientiousness": 0.2, "extraversion": 0.3, "agreeableness": 0.4, "neuroticism": 0.5}


def pickles(split):
    names = [f"{name}.mp4" for name in NAMES[split]]
    labels = {trait: {name: base + k / 10 for k, name in enumerate(names)} for trait, base in TRAITS.items()}
    labels["interview"] = dict.fromkeys(names, np.float64(0.625))
    words = {name: f"This is {name[:3]}." for name in names}
    return {"annotation": pickle.dumps(labels, 2), "transcription": pickle.dumps(words, 2)}


def download(folder, video=b"not really a video"):
    def clips(split):
        return {f"{name}.mp4": video for name in NAMES[split]}

    inner_test = zipped({"test80_01.zip": zipped(clips("test"), "inner-secret", deflate=False)})
    files = {
        "train-1.zip": zipped({"training80_01.zip": zipped(clips("training"))}),
        "val-1.zip": zipped({"validation80_01.zip": zipped(clips("validation"))}),
        "test-1e.zip": zipped({"test-1/test-1.zip": inner_test}, "outer-secret"),
    }
    for split, short, key in (
        ("training", "train", None),
        ("validation", "val", "outer-secret"),
        ("test", "test", "outer-secret"),
    ):
        for kind, content in pickles(split).items():
            files[f"{short}-{kind}{'-e' if key else ''}.zip"] = zipped({f"{kind}_{split}.pkl": content}, key)
    folder.mkdir(parents=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return folder
