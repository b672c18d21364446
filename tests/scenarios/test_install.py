"""The demo runs from what users install, with the checkout out of reach."""

import os
import shutil
import subprocess
import sys
import sysconfig
from importlib.util import find_spec
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]
PIP = [sys.executable, "-m", "pip", "--quiet"]
OFFLINE = ["--no-deps", "--no-build-isolation", "--no-index"]


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wheel():
    run(*PIP, "wheel", *OFFLINE, CHECKOUT)
    return next(Path().glob("*.whl"))


def git_url():
    shutil.copytree(CHECKOUT, "source", ignore=shutil.ignore_patterns(".*", "inspkg-demo*"))
    git = ["git", "-C", "source", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for words in (["init"], ["add", "."], ["commit", "-m", "test"]):
        run(*git, *words)
    return f"git+{Path('source').absolute().as_uri()}"


@pytest.mark.skipif(not find_spec("pip"), reason="The bundle's Python has no pip")
@pytest.mark.parametrize("source", [wheel, pytest.param(git_url, marks=pytest.mark.slow)])
@pytest.mark.long
def test_the_demo_runs_when_installed(source):
    run(*PIP, "install", *OFFLINE, "--target", "site", source())
    # -S skips the .pth file that points at the checkout.
    path = os.pathsep.join([str(Path("site").absolute()), sysconfig.get_path("purelib")])
    story = run(
        sys.executable, "-S", "-m", "inspkg", "demo", env={**os.environ, "PYTHONPATH": path}
    )
    assert "The audit passed" in story
