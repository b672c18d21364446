"""Versions that differ only in thresholds share their model: stored once, and sent once."""

import logging
import re
import zipfile
from pathlib import Path

import pytest

from agents import add_agent, agent, call, folder_of, serving
from inspkg import Workspace
from inspkg.line.agent import download
from inspkg_packager.base.disk import file_sha256
from plant import (
    BACKENDS,
    SITE,
    active,
    ask,
    does,
    overwrite_stored,
    prepare,
    release,
    save_heavy_model,
    says,
)

MODEL_BYTES = 3_000_000
STATION = Path(folder_of(SITE))

pytestmark = pytest.mark.backends()


@pytest.fixture
def heavy_model(registry):
    save_heavy_model(Path("model.onnx"), MODEL_BYTES)
    prepare()
    does("export cap")


@pytest.fixture
def url(heavy_model):
    """The site's agent has installed cap@1, and cap@2 is ordered."""
    with serving() as server:
        add_agent(server, SITE)
        does(f"apply cap@1 --site {SITE} --wait 0")
        agent(server, SITE)
        release(0.52, apply=False)
        does(f"apply cap@2 --site {SITE} --wait 0")
        yield server


def stored_bytes():
    return sum(path.stat().st_size for path in Path(".inspkg/files").glob("*/*"))


def downloaded_bytes(url, caplog):
    with caplog.at_level(logging.INFO, "inspkg"):
        text = agent(url, SITE) + caplog.text
    assert active(STATION) == {"cap": 2}
    ranges = set(re.findall(r"cap@2 from byte (\d+) to byte (\d+)", text))
    return sum(int(stop) - int(start) for start, stop in ranges)


@pytest.mark.backends("default", only=True)
def test_a_new_threshold_adds_little_to_the_registry(heavy_model):
    before = stored_bytes()
    release(0.52, apply=False)
    assert stored_bytes() - before < MODEL_BYTES / 100


@pytest.mark.backends(*BACKENDS)
def test_each_version_has_its_own_bytes_also_after_a_restore(heavy_model, move_out):
    release(0.52, apply=False)
    packages = {
        ask(f"show cap@{n}")["sha256"]: Path(f"cap-{n}.inspkg").read_bytes() for n in (1, 2)
    }
    says("backup b.zip")
    assert Path("b.zip").stat().st_size < 1.1 * MODEL_BYTES
    move_out()
    says("restore b.zip")
    says("audit")
    store = Workspace.open().store
    for digest, content in packages.items():
        assert store.size(digest) == len(content)
        for start in (0, 7, MODEL_BYTES // 2, len(content) - 1):
            assert b"".join(store.chunks(digest, start)) == content[start:]


def test_a_damaged_model_is_named_and_the_next_export_repairs_it(heavy_model):
    model = file_sha256(Path("model.onnx"))
    overwrite_stored(model, bytes(Path("model.onnx").stat().st_size))
    (problem,) = ask("audit", code=1)["problems"]
    assert "the package cap@1" in problem
    assert model in problem
    assert model in says("show cap@1", code=1)
    release(0.52, apply=False)
    says("audit")


@pytest.mark.backends(*BACKENDS)
def test_a_backup_repairs_stored_files_and_keeps_the_later_work(heavy_model):
    says("backup b.zip")
    release(0.52, apply=False)
    overwrite_stored(file_sha256(Path("model.onnx")), b"x")
    overwrite_stored(file_sha256(next(Path().rglob("*.png"))), b"")
    assert "restore BACKUP --files-only" in says("audit", code=1)
    assert ask("restore b.zip --files-only")["files"] == 2
    says("audit")
    says("show cap@2")
    assert ask("restore b.zip --files-only")["files"] == 0


@pytest.mark.backends("default", only=True)
def test_a_damaged_backup_still_repairs_its_good_files(heavy_model):
    image = file_sha256(next(Path().rglob("*.png")))
    says("backup good.zip")
    with zipfile.ZipFile("good.zip") as good, zipfile.ZipFile("bad.zip", "w") as bad:
        for name in sorted(good.namelist(), key=lambda name: image not in name):
            bad.writestr(name, b"x" if image in name else good.read(name))
    package = ask("show cap@1")["sha256"]
    overwrite_stored(image, b"")
    Path(".inspkg/files", package[:2], package).write_bytes(b"a cut copy that hides the pieces")
    found = ask("restore bad.zip --files-only", code=1)
    assert (found["files"], len(found["missing"])) == (1, 1)
    assert found["missing"][0].startswith("the image")
    says("show cap@1")


@pytest.mark.backends("postgresql+folder", only=True)
def test_a_lost_store_is_filled_again_only_on_request(heavy_model, monkeypatch):
    says("backup b.zip")
    monkeypatch.setenv("INSPKG_STORE", "new-store")
    assert "--new-store" in says("restore b.zip --files-only", code=2)
    assert not Path("new-store").exists()
    says("restore b.zip --files-only --new-store")
    says("audit")


def test_a_backup_of_another_registry_repairs_nothing(heavy_model):
    says("backup b.zip")
    says("init --name admin --registry other")
    assert "not a backup of this" in says("restore b.zip --files-only --registry other", code=2)


def test_a_backup_with_a_changed_list_of_pieces_is_not_restored(heavy_model):
    says("backup good.zip")
    with zipfile.ZipFile("good.zip") as good, zipfile.ZipFile("bad.zip", "w") as bad:
        for name in good.namelist():
            data = good.read(name)
            shortened = data.rpartition(b",{")[0] + b"]"
            bad.writestr(name, shortened if name.endswith(".pieces") else data)
    assert "do not match its hash" in says("restore bad.zip --registry copy", code=1)


def test_an_agent_does_not_download_the_model_that_it_has(url, caplog):
    add_agent(url, "other/line")
    pieces = f"GET /v1/packages/{ask('show cap@2')['sha256']}/pieces"
    assert call(url, "other/line", pieces).status == 403
    assert 0 < downloaded_bytes(url, caplog) < MODEL_BYTES / 100


def test_an_agent_downloads_the_model_if_its_own_copy_is_damaged(url, caplog):
    (model,) = STATION.glob("releases/*/model/model.onnx")
    model.chmod(0o644)
    model.write_bytes(bytes(model.stat().st_size))
    assert downloaded_bytes(url, caplog) > MODEL_BYTES


@pytest.mark.parametrize("kept", [100, MODEL_BYTES // 2, -100, None])
def test_an_interrupted_download_continues_from_any_place(url, caplog, kept):
    partial = STATION / "downloads" / f"{ask('show cap@2')['sha256'][:16]}.part"
    partial.parent.mkdir(exist_ok=True)
    partial.write_bytes(Path("cap-2.inspkg").read_bytes()[:kept])
    assert downloaded_bytes(url, caplog) < MODEL_BYTES / 100


def test_a_proxy_that_ignores_ranges_sends_the_package_once(url, caplog, monkeypatch):
    real = download.Client.request
    monkeypatch.setattr(download.Client, "request", lambda *given, headers=None: real(*given))
    assert downloaded_bytes(url, caplog) == Path("cap-2.inspkg").stat().st_size


def test_a_slow_download_looks_at_the_installed_files_once(url, monkeypatch):
    (model,) = STATION.glob("releases/*/model/model.onnx")
    model.chmod(0o644)
    model.write_bytes(bytes(model.stat().st_size))  # like a model that was trained again
    hashed, real = [], download.disk.file_sha256
    monkeypatch.setattr(download.disk, "file_sha256", lambda p: hashed.append(p.name) or real(p))
    monkeypatch.setattr(download, "_TURN_SECONDS", -1)
    monkeypatch.setattr(download, "_CHUNK_BYTES", MODEL_BYTES // 3)
    agent(url, SITE)
    assert (active(STATION), hashed.count("model.onnx")) == ({"cap": 2}, 1)
