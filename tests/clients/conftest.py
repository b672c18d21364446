"""`.ci/clients` installs the tools for these tests, and runs them."""

import os
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

TOOLS = Path(__file__).parents[2] / ".tools/clients"


class Tools:
    folder = TOOLS

    def __init__(self, home):
        self.environment = {
            "PATH": os.pathsep.join([f"{TOOLS}/bin", f"{TOOLS}/lib/dotnet", os.environ["PATH"]]),
            "HOME": str(home),
            "LC_ALL": "C.UTF-8",
            "LD_LIBRARY_PATH": f"{TOOLS}/lib",  # .NET needs ICU from there, for its cultures.
            "NODE_PATH": f"{TOOLS}/opcua/node_modules",
            "DOTNET_CLI_TELEMETRY_OPTOUT": "1",
            "DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE": "1",
            "DOTNET_GENERATE_ASPNET_CERTIFICATE": "false",
            "DOTNET_NOLOGO": "1",
        }

    def run(self, *command):
        done = subprocess.run(command, env=self.environment, capture_output=True, encoding="utf-8")
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout


@pytest.fixture(scope="session")
def tools(tmp_path_factory):
    assert (TOOLS / "installed").exists(), "Run .ci/clients."
    return Tools(tmp_path_factory.mktemp("home"))


@pytest.fixture
def talk_to(tools):
    """Starts a program that answers each line with one line. Returns a function that asks it."""

    def start(*command, **environment):
        program = subprocess.Popen(
            command,
            env=tools.environment | environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
        )
        stack.enter_context(program)
        stack.callback(program.kill)

        def ask(line):
            print(line, file=program.stdin, flush=True)
            answer = program.stdout.readline()
            assert answer, "The program has ended."
            return answer.strip()

        return ask

    with ExitStack() as stack:
        yield start
