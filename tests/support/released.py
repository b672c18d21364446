"""Runs the first release, 76fdece, beside the current code. `make test` installs it."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

FOLDER = Path(sys.prefix) / "released"

_RUN_COMMANDS = """
import json, logging, sys
from click.testing import CliRunner
from inspkg.cli import main

answers = []
for command in json.loads(sys.argv[1]):
    logging.root.handlers.clear()  # Or warnings go to the first command's stream.
    env = {"INSPKG_HOME": command["home"]} if command["home"] else None
    done = CliRunner().invoke(
        main, command["arguments"], env=env, catch_exceptions=False, prog_name="inspkg"
    )
    answers.append({"exit_code": done.exit_code, "stdout": done.stdout, "stderr": done.stderr})
    if command["code"] not in (None, done.exit_code):
        break
print(json.dumps(answers))
"""


class Command:
    """A command line, as `plant.inspkg` takes it. `code` is the exit code, or None for any."""

    def __init__(self, line, *words, why=None, code=0, home=None):
        self.arguments = [*line.split(), *map(str, words)]
        if why is not None:
            self.arguments += ["--reason", why]
        self.code = code
        self.home = str(home) if home else None


@dataclass(frozen=True)
class Answer:
    """What a command or a snippet printed, and how it ended."""

    exit_code: int
    stdout: str
    stderr: str

    @property
    def output(self):
        return self.stdout + self.stderr

    @property
    def json(self):
        return json.loads(self.stdout)


class Released:
    """Each call starts one process, in the test's current folder and environment."""

    def __call__(self, line, *words, why=None, code=0, home=None):
        """Run one command, and check its exit code."""
        arguments = Command(line, *words, why=why).arguments
        return _python("-m", "inspkg", *arguments, code=code, home=home)

    def ask(self, line, *words, **options):
        """Run one command with --json, and return the value that it prints."""
        return self(f"--json {line}", *words, **options).json

    def batch(self, *commands):
        """Run commands in one process, up to the first with a wrong exit code.

        Each is a `Command` or a plain line. Returns an `Answer` for each.
        """
        commands = [Command(each) if isinstance(each, str) else each for each in commands]
        done = self.python(_RUN_COMMANDS, json.dumps([vars(command) for command in commands]))
        answers = [Answer(**answer) for answer in done.json]
        for command, answer in zip(commands, answers, strict=True):
            _check(answer, command.code, " ".join(command.arguments))
        return answers

    def python(self, source, *words, code=0, home=None):
        """Run Python source, with `words` as its sys.argv[1:]."""
        return _python("-c", source, *map(str, words), code=code, home=home)


@pytest.fixture(scope="session", name="released")
def released_fixture():
    """The first release. A test that needs it is skipped if it is missing, or fails under CI."""
    if not (FOLDER / "inspkg").is_dir():
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up("The first release is not installed: run `make .venv/.released` in a full clone")
    return Released()


def _python(*arguments, code, home):
    # PYTHONPATH comes before the .pth file that points at the checkout, and -P leaves out ".".
    env = os.environ | {"PYTHONPATH": str(FOLDER), "PYTHONIOENCODING": "utf-8"}
    if home:
        env["INSPKG_HOME"] = str(home)
    done = subprocess.run(
        [sys.executable, "-P", *arguments],
        env=env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        check=False,
    )
    answer = Answer(exit_code=done.returncode, stdout=done.stdout, stderr=done.stderr)
    _check(answer, code, " ".join(arguments))
    return answer


def _check(answer, code, what):
    assert code in (None, answer.exit_code), (
        f"The first release exited with {answer.exit_code}, not {code}: {what}\n{answer.output}"
    )
