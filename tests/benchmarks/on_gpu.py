"""The torch stages and trainings on a GPU: checked against the CPU in fp32, and timed. All weights are untrained.

python tests/benchmarks/on_gpu.py
"""

import string
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import stored
import torch
import torchvision
import transformers

from impressions.config import NoSettings, load_settings
from impressions.features import bert, image, r2plus1d, speech, untrained, vggish
from impressions.features.inputs import Inputs, Precision
from impressions.models import cross_attention, segments
from impressions.models.folder import Card

SETTINGS = load_settings(
    {
        "spectral": {"segments": {"pretraining": {"epochs": 3}, "training": {"epochs": 6}}},
        "cross_attention": {"training": {"epochs": 8}},
    }
)


def milliseconds(work):
    work()
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(10):
        work()
    torch.cuda.synchronize()
    return 100 * (time.perf_counter() - start)


def write_weights(folder):
    for name in ("r2plus1d_18", "vggish"):
        torch.save(untrained.state_dict(name), folder / name)
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *string.ascii_lowercase]
    small = {"hidden_size": 384, "num_attention_heads": 6}
    base = {
        "d_model": 512,
        "encoder_layers": 6,
        "encoder_attention_heads": 8,
        "decoder_attention_heads": 8,
        "encoder_ffn_dim": 2048,
    }
    parts = {
        "bert": (
            transformers.BertModel(transformers.BertConfig()),
            transformers.BertTokenizer(vocab={t: k for k, t in enumerate(tokens)}),
        ),
        "image": (transformers.Dinov2Model(transformers.Dinov2Config(**small)), transformers.BitImageProcessor()),
        "speech": (
            transformers.WhisperModel(transformers.WhisperConfig(**base)),
            transformers.WhisperFeatureExtractor(),
        ),
    }
    for name, both in parts.items():
        for part in both:
            part.save_pretrained(folder / name)


def stages(folder):
    given = {"face": stored.face(), "transcript": {"text": np.array(" ".join(string.ascii_lowercase * 2))}}
    sound = np.random.default_rng(0).normal(0, 0.1, 244_800).astype(np.float32)
    runs = {
        "r2plus1d_18": lambda inputs: r2plus1d.extract(inputs, SETTINGS.r2plus1d)["face"],
        "vggish": lambda i: vggish.embed(
            sound, sound != 0, vggish.load(i.weights, i.device, i.precision.best(["bf16"]))
        )["embedding"],
        "bert": lambda inputs: bert.extract(inputs, NoSettings())["embedding"],
        "image": lambda inputs: image.extract(inputs, SETTINGS.image)["faces"],
        "speech": lambda inputs: speech.embed(sound, inputs, SETTINGS.speech),
    }
    for name, run in runs.items():
        on_cpu = run(Inputs({}, given, None, folder / name, "cpu")).astype(float).ravel()
        for allowed in ([], ["bf16"]):
            inputs = Inputs({}, given, None, folder / name, "cuda", Precision(allowed=allowed))
            on_gpu = run(inputs).astype(float).ravel()
            cosine = on_cpu @ on_gpu / np.linalg.norm(on_cpu) / np.linalg.norm(on_gpu)
            print(
                f"{name} {allowed or 'fp32'}: cosine {cosine:.5f}, {milliseconds(partial(run, inputs)):.1f} ms a clip"
            )
            assert cosine >= 0.999
    video = torchvision.models.video.r2plus1d_18().cuda().eval()

    @torch.no_grad()
    def stock():
        for chunk in range(stored.CHUNKS):
            for frames in r2plus1d.chunk_frames(given["face"], chunk)[:2]:
                video.layer2(
                    video.layer1(video.stem(torch.from_numpy(frames).cuda().permute(3, 0, 1, 2)[None] / 255))
                ).cpu()

    print(f"torchvision's r2plus1d, fp32, a chunk at a time: {milliseconds(stock):.1f} ms")


def trainings(folder):
    for device in ("cpu", "cuda"):
        lesson, model = stored.lesson(folder, 80, device), folder / device
        targets = {str(k): (0, 1) for k in range(5)}
        card = Card(
            name="",
            family="",
            settings=SETTINGS.cross_attention.model_dump(),
            targets=targets,
            notes=[],
            whisper=None,
            code_digest="",
        )
        segments.train(lesson, SETTINGS.spectral.segments, model, model / "weights.json")
        cross_attention.train(lesson, card, model)
        card.history |= segments.Description.model_validate_json((model / segments.DESCRIPTION).read_bytes()).history
        for phase, curve in card.history.items():
            errors = [epoch["validation_error"] for epoch in curve]
            print(f"{device} {phase}: validation error from {errors[0]:.3f} to {min(errors):.3f}")
            assert phase == "c3d" or min(errors) < errors[0] / 2
    scores = [
        cross_attention.predictor(card, model, device)(lesson.validation, lesson.folders) for device in ("cpu", "cuda")
    ]
    faces = {"face": stored.face(0.5)}
    more = [
        segments.extract(Inputs({}, faces, None, model, device), NoSettings())["prediction"]
        for device in ("cpu", "cuda")
    ]
    differences = [np.abs(np.subtract(*pair)).max() for pair in (scores, more)]
    print(
        "One model on both devices differs by at most {:.5f} (cross_attention) and {:.5f} (segments)".format(
            *differences
        )
    )
    assert max(differences) < 0.005


if __name__ == "__main__":
    print(torch.cuda.get_device_name(), "torch", torch.__version__)
    with tempfile.TemporaryDirectory() as scratch:
        write_weights(Path(scratch))
        stages(Path(scratch))
        trainings(Path(scratch) / "stored")
