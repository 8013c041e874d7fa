"""What an earlier release stored opens whole, and its models score as they did. This test stays for good."""

import tarfile

import h5py
import pytest
from running import read_rows

import impressions
from impressions.dataset.clips import BIG_FIVE


@pytest.fixture(scope="module")
def stored(real_data, tmp_path_factory):
    with tarfile.open(real_data / "format-1.tar.gz") as archive:
        archive.extractall(folder := tmp_path_factory.mktemp("released"), filter="data")
    return folder / "format-1"


def test_every_feature_file_of_format_1_opens_whole(stored):
    indices = list(stored.glob("features/*.h5"))
    assert len(indices) == 12
    for index in indices:
        features = impressions.read(index, "demo095")
        with h5py.File(index) as file:
            assert {name: features[name].shape for name in features.fields} == {
                name: dataset.shape for name, dataset in file["demo095"].items()
            }
        assert features.table().size


@pytest.mark.parametrize("model", ["spectral", "cross_attention", "fusion", "ensemble"])
def test_the_models_of_format_1_give_their_recorded_predictions(stored, model):
    folder = stored / "ensemble" if model == "ensemble" else stored / "ensemble/members" / model
    (result,) = impressions.predict(stored / "demo095.mp4", folder, {"demo095": (stored / "demo095.txt").read_text()})
    recorded = next(row for row in read_rows(stored / "predictions.csv") if row["model"] == model)
    assert result.scores == pytest.approx({name: float(recorded[name]) for name in BIG_FIVE}, abs=0.002)
