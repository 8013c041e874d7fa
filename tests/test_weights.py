import hashlib

import pytest
from running import Work, served

from impressions.errors import UserError
from impressions.features import r2plus1d
from impressions.weights import Weights, fetch


@pytest.fixture
def server(tmp_path):
    (folder := tmp_path / "served").mkdir()
    with served(folder) as address:
        yield folder, address


def test_a_download_is_checked_kept_and_loaded(server, fetched, tmp_path):
    folder, address = server
    content = fetched("r2plus1d_18").read_bytes()
    name = f"r2plus1d_18-{hashlib.sha256(content).hexdigest()[:8]}.pth"
    (folder / name).write_bytes(content)

    fetch("r2plus1d_18", f"{address}/{name}", tmp_path / "cache", tmp_path / "record.json")
    (folder / name).unlink()
    fetch("r2plus1d_18", f"{address}/{name}", tmp_path / "cache", tmp_path / "record.json")

    record = Weights.read(tmp_path / "record.json")
    assert (record.path, record.digest) == (tmp_path / "cache" / name, hashlib.sha256(content).hexdigest())
    assert len(r2plus1d.read_network(record.path, 18).blocks) == 4


def test_a_file_with_the_wrong_hash_is_refused(server, tmp_path):
    folder, address = server
    (folder / "vggish-10086976.pth").write_text("<html>Please log in</html>")
    with pytest.raises(UserError, match="hash"):
        fetch("vggish", f"{address}/vggish-10086976.pth", tmp_path / "cache", tmp_path / "record.json")
    assert not list((tmp_path / "cache").iterdir())
    with pytest.raises(UserError, match="SHA-256"):
        fetch("vggish", f"{address}/vggish-10086976.pth", folder, tmp_path / "record.json")


def test_a_failed_fetch_stops_the_run_before_any_work(server, tmp_path):
    url = f"{server[1]}/absent-0123abcd.pth"
    work = Work.with_small_data(tmp_path)
    work.configure(weights=None, weights_folder=str(tmp_path / "cache"), sources={"r2plus1d_18": url, "vggish": url})

    outcome = work.run(fails=True)

    assert url in outcome.output
    assert f"put it at {tmp_path / 'cache/absent-0123abcd.pth'}" in outcome.output
    assert outcome.rules == {"fetch_weights"}
    assert "Traceback" not in outcome.output


def test_two_urls_with_one_file_name_are_two_files(server, tmp_path):
    folder, address = server
    for version in ("v1", "v2"):
        (folder / version).mkdir()
        (folder / version / "model-20240115.pth").write_text(version)
        fetch("vggish", f"{address}/{version}/model-20240115.pth", tmp_path / "cache", tmp_path / "record.json")
        assert Weights.read(tmp_path / "record.json").path.read_text() == version
