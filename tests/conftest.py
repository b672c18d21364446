import os
from pathlib import Path

import pytest
from hypothesis import settings

from plant import SITE, does, inspkg, prepare, release

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    """No test sees the developer's key or registry."""
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setenv("INSPKG_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("INSPKG_REGISTRY", raising=False)


@pytest.fixture
def registry():
    inspkg("init --name admin")
    inspkg("key show -o key.pem")


@pytest.fixture
def prepared(registry):
    """The inspection `cap` has a golden set and reject=0.5."""
    prepare()


@pytest.fixture
def exported(prepared):
    does("export cap")
    return Path("cap-1.inspkg")


@pytest.fixture
def running(exported):
    """The site runs cap@1."""
    does(f"site add {SITE} --dir station")
    does(f"apply cap@1 --site {SITE}")


@pytest.fixture
def updated(running):
    """The site runs cap@2, with reject=0.52."""
    release(0.52)


@pytest.fixture(scope="session")
def data():
    """The folder of real cases and public image files, which may not be redistributed."""
    folder = os.environ.get("INSPKG_TEST_DATA")
    if not folder:
        pytest.skip("INSPKG_TEST_DATA does not name the folder of real cases")
    return Path(folder)
