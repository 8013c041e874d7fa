import numpy as np
import pytest
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import KernelCenterer, StandardScaler

from impressions.dataset.clips import Clip
from impressions.evaluation.uncertainty import interval
from impressions.features.bert import extract as bert
from impressions.features.speech import extract as speech
from impressions.models.card import Card
from impressions.models.ensemble import fit as ensemble
from impressions.models.fusion import fit as fusion
from impressions.models.fusion import kernels
from impressions.models.predictions import write_predictions
from impressions.models.scoring import raw_scores
from impressions.models.training_set import TrainingSet
from impressions.storage import hdf5
from impressions.storage.layout import clip_file

TRAIN, HELD = 150, 100
TARGETS = {"first": (0, 1), "second": (0, 1)}


def data_and_card(folder, labels, settings, **more):
    clips = [
        Clip(f"c{k}", split="train" if k < TRAIN else "validation", source=f"s{k // 2}", labels=tuple(row))
        for k, row in enumerate(labels)
    ]
    folders = {"bert": folder / "bert", "speech": folder / "speech"}
    data = TrainingSet(
        name="x",
        seed=0,
        device="cpu",
        folders=folders,
        checkpoints=folder,
        clips=clips,
        **more,
    )
    return data, Card(
        name="x",
        family="x",
        settings=settings,
        targets=TARGETS,
        notes=[],
    )


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    """The text tells the labels, and the voice is noise. Every tenth clip has no words."""
    folder, generator = tmp_path_factory.mktemp("fusion"), np.random.default_rng(0)
    text, voice = generator.normal(size=(2, TRAIN + 2 * HELD, 4)).astype(np.float32)
    for k, (words, sound) in enumerate(zip(text, voice, strict=True)):
        arrays = {"embedding": words, "layers": words[None], "present": np.array(k % 10 > 0), "unreadable": np.False_}
        hdf5.write_clip(clip_file(folder / "bert", f"c{k}"), arrays, bert.LAYOUT, {})
        hdf5.write_clip(
            clip_file(folder / "speech", f"c{k}"), {"embedding": sound.reshape(1, 1, 2, 2)}, speech.LAYOUT, {}
        )
    return folder, text, 0.5 + 0.2 * np.tanh(text[:, :2]) + generator.normal(0, 0.02, (len(text), 2))


def fitted(folder, labels, views):
    data, card = data_and_card(
        folder, labels[:-HELD], {"views": views, "relative": [], "text_layers": [0], "sharpness": [1]}
    )
    fusion.train(data, card, folder)
    unseen = [Clip(f"c{k}") for k in range(TRAIN + HELD, len(labels))]
    return card, fusion.predictor(card, folder, "cpu")(unseen, data.folders)


def test_one_view_is_scikit_learns_kernel_ridge_and_a_missing_one_gives_the_mean(planted):
    folder, text, labels = planted
    card, ours = fitted(folder, labels, ["text"])

    spoken, mean = np.arange(len(text)) % 10 > 0, labels[:TRAIN].mean(axis=0)
    train = np.flatnonzero(spoken[:TRAIN])
    points = StandardScaler().fit(text[train]).transform(text)
    kernel = rbf_kernel(points, points[train], gamma=1 / 8)
    kernel = KernelCenterer().fit(kernel[train]).transform(kernel)
    ridge = KernelRidge(alpha=1 / card.fitted["weights"]["text 1.0"], kernel="precomputed").fit(
        kernel[train], labels[train] - mean
    )
    np.testing.assert_allclose(ours, mean + (ridge.predict(kernel) * spoken[:, None])[-HELD:], atol=0.002)


def test_a_blank_label_is_left_out_of_its_targets_fit_alone():
    generator = np.random.default_rng(0)
    gram, labels = rbf_kernel(generator.normal(size=(40, 3))).astype(np.float32), generator.normal(size=(40, 2))
    labels[:15, 1] = np.nan
    dual = kernels.solve([gram], np.ones(1), labels.astype(np.float32))
    for target, rows in enumerate((slice(None), slice(15, None))):
        theirs = KernelRidge(kernel="precomputed").fit(gram[rows, rows], labels[rows, target])
        np.testing.assert_allclose(gram @ dual[:, target], theirs.predict(gram[:, rows]), atol=1e-4)


def voices(folder, own, people, clips_each, label):
    """Each person's voice has a level of its own, and each clip strays from it by the value that `label` gets."""
    generator, clips = np.random.default_rng(own), []
    for person in range(people):
        level, trait = generator.normal(0, 3, 4), generator.random()
        for k in range(clips_each):
            state, name = generator.normal(size=4), f"p{person}c{k}"
            sound = (level + state).astype(np.float32).reshape(1, 1, 2, 2)
            hdf5.write_clip(clip_file(folder / "speech", name), {"embedding": sound}, speech.LAYOUT, {})
            clips.append(
                Clip(
                    name,
                    None,
                    ("train", "test", "train", "validation")[person % 4],
                    f"p{person}",
                    None,
                    (label(state, trait),),
                )
            )
    settings = {"views": ["voice"], "relative": ["voice"], "text_layers": [0], "sharpness": [0.5, 3]}
    card = Card(name="x", family="fusion", settings=settings, targets={"x": (0, 1)})
    data = TrainingSet(
        "x", 0, "cpu", [c for c in clips if c.split != "test"], {"speech": folder / "speech"}, refit=True
    )
    fusion.train(data, card, folder)
    return (
        data,
        [clip for clip in clips if clip.split == "test"],
        lambda own: raw_scores(card, folder, own, data.folders, "cpu")[:, 0],
    )


def test_a_state_is_read_against_the_persons_other_clips_and_a_lone_clip_without_them(tmp_path):
    _, test, scores = voices(tmp_path, 0, 16, 12, lambda state, trait: 0.5 + 0.1 * state[0])
    labels, alone = np.ravel([clip.labels for clip in test]), np.concatenate([scores([clip]) for clip in test])
    assert np.corrcoef(scores(test), labels)[0, 1] > 0.85 > np.corrcoef(alone, labels)[0, 1]
    np.testing.assert_allclose(scores([clip._replace(source="") for clip in test]), alone, atol=1e-5)


def test_a_random_label_for_each_person_gives_no_lead_and_validation_is_not_flattered(tmp_path):
    data, test, scores = voices(tmp_path, 1, 120, 3, lambda state, trait: trait)
    mean = np.mean([clip.labels for clip in data.train])

    def lead(clips):
        labels = np.ravel([clip.labels for clip in clips])
        return interval(np.abs(mean - labels) - np.abs(scores(clips) - labels), [clip.source for clip in clips])[0]

    assert max(lead(test), lead(data.validation)) < 0
    assert lead([clip._replace(split="test") for clip in data.validation]) > lead(data.validation)  # learned by then


def test_a_long_clip_gets_the_mean_score_of_its_windows(planted):
    folder, _, labels = planted
    card, _ = fitted(folder, labels, ["voice"])
    windows = np.concatenate([hdf5.read(folder / "speech", f"c{k}")["embedding"] for k in range(3)])
    hdf5.write_clip(clip_file(folder / "speech", "long"), {"embedding": windows}, speech.LAYOUT, {})
    scores = fusion.predictor(card, folder, "cpu")(
        list(map(Clip, ["c0", "long", "c1", "c2"])), {"speech": folder / "speech"}
    )
    np.testing.assert_allclose(scores[1], scores[[0, 2, 3]].mean(axis=0), atol=1e-6)


def test_the_view_that_tells_gets_the_weight(planted):
    folder, _, labels = planted
    card, ours = fitted(folder, labels, ["text", "voice"])
    assert card.fitted["weights"]["text 1.0"] > 5 * card.fitted["weights"]["voice 1.0"]
    assert np.abs(ours - labels[-HELD:]).mean() < 0.4 * np.abs(labels - 0.5).mean()


def test_shuffled_labels_teach_nothing(planted):
    folder, _, labels = planted
    shuffled = np.random.default_rng(1).permutation(labels)
    _, ours = fitted(folder, shuffled, ["text", "voice"])
    assert (
        np.abs(ours - shuffled[-HELD:]).mean() > 0.97 * np.abs(shuffled[-HELD:] - shuffled[:TRAIN].mean(axis=0)).mean()
    )


def test_the_ensemble_finds_the_better_member_and_its_validation_scores_are_cross_fitted(planted, tmp_path):
    labels = planted[2]
    noise = np.random.default_rng(2).normal(size=(2, *labels.shape))
    members = np.array([labels + 0.02 * noise[0], 0.5 + 0.1 * noise[1]])

    def stacked(labels):
        places = {name: tmp_path / f"{name}.csv" for name in ("good", "useless")}
        data, card = data_and_card(tmp_path, labels, {}, members=places)
        for table, scores in zip(places.values(), members, strict=True):
            write_predictions(table, data.clips, scores, card.predicts)
        ensemble.train(data, card, tmp_path / "ensemble")
        return card.fitted["weights"], ensemble.combine(card, data.clips, members)

    weights, scores = stacked(labels)
    assert weights == pytest.approx([1, 0], abs=0.06)
    changed = labels.copy()
    changed[200:202] = 0  # the two clips of one source
    moved = (stacked(changed)[1] != scores).any(axis=1)
    assert not moved[200:202].any()
    assert moved[TRAIN:].mean() > 0.7
