import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings as hypothesis_settings
from running import Work

from impressions import weights
from impressions.config import load_settings

hypothesis_settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
hypothesis_settings.load_profile("quick")


@pytest.fixture(scope="session")
def settings():
    return load_settings({})


@pytest.fixture(scope="session")
def real_data():
    if not (folder := os.environ.get("IMPRESSIONS_TEST_DATA")):
        pytest.skip("IMPRESSIONS_TEST_DATA does not name a folder of real clips")
    return Path(folder).absolute()


@pytest.fixture(scope="session")
def stand_ins(tmp_path_factory):
    """A folder of checkpoints in the published layouts, with a trained network's statistics."""
    if not (script := os.environ.get("IMPRESSIONS_STAND_IN_WEIGHTS")):
        pytest.skip("IMPRESSIONS_STAND_IN_WEIGHTS does not name a script that writes trained checkpoints")
    subprocess.run([sys.executable, script, folder := tmp_path_factory.mktemp("stand-ins")], check=True)
    return folder


@pytest.fixture(scope="session")
def fetched(settings, tmp_path_factory):
    """The path of some weights: untrained for R(2+1)D and VGGish, real for the rest."""

    def fetch(name):
        source = weights.UNTRAINED if name.startswith(("r2plus1d", "vggish")) else getattr(settings.sources, name)
        record = tmp_path_factory.mktemp("weights") / "record.json"
        weights.fetch(name, source, Path(settings.weights_folder).expanduser(), record)
        return weights.Weights.read(record).path

    return fetch


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """The one whole run that tests share: six filmed clips in a manifest, through tiny trainings."""
    work = Work.with_small_data(tmp_path_factory.mktemp("finished"))
    work.run()
    return work


@pytest.fixture(scope="session")
def snapshot(finished, tmp_path_factory):
    """A copy that has settled in its place, and a backup of it."""
    work = finished.copy_to(tmp_path_factory.mktemp("snapshot") / "work")
    assert not work.run().computed
    shutil.copytree(work.folder, backup := work.folder.with_name("backup"), symlinks=True)
    return work, backup


@pytest.fixture
def work(snapshot):
    """A finished run to change."""
    work, backup = snapshot
    shutil.rmtree(work.folder)
    shutil.copytree(backup, work.folder, symlinks=True)
    return Work(work.folder, work.config)
