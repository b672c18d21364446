"""A Windows PC for tests: the bundle, unpacked in a new Wine prefix.

As a program, this runs pytest there: python tests/support/wine.py BUNDLE.zip [PYTEST OPTIONS]
"""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory

from bundle import conda, interpreter, wheels

# Wine's own C runtime lacks functions that NumPy calls. Windows 10 comes with this one.
_C_RUNTIME = "ucrt=10.0.26100.0"
_OVERRIDES = (
    "ucrtbase=n,b",
    "vcruntime140,vcruntime140_1,msvcp140,msvcp140_1=n",  # Windows has none, so the bundle must.
    "mountmgr.sys=d",  # Wine would ask it about the disk for each file, which is slow.
    "mscoree,mshtml,winedbg.exe,winemenubuilder.exe=d",  # no downloads, dialogs or menu entries
)
# Wine 8 lacks the library from which Rust programs, such as cryptography, take random numbers.
_RANDOM_NUMBERS = "LIBRARY bcryptprimitives.dll\nEXPORTS\nProcessPrng=advapi32.SystemFunction036\n"
# The first program that needs a desktop starts one, which inherits its pipes and never closes them.
_HOLD_THE_DESKTOP = "import ctypes; ctypes.windll.user32.GetDesktopWindow(); print(); input()"


class WindowsPC:
    """The bundle is on the stick E:, and Z: shows the files of Linux."""

    def __init__(self, folder):
        self.folder = folder
        self.drive_c = folder / "prefix/drive_c"
        self.bundle = folder / "stick/inspkg"
        self.python = self.bundle / "python/python.exe"
        self.environment = {
            "WINEPREFIX": str(folder / "prefix"),
            "WINEDEBUG": "-all",
            "WINEDLLOVERRIDES": ";".join(_OVERRIDES),
            "LC_ALL": "C.UTF-8",  # Wine then has the code page of Western Windows, 1252.
            "ORT_DISABLE_TELEMETRY": "1",
            "OPENBLAS_NUM_THREADS": "1",
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
        }

    def start(self, *command, env=None, **options):
        """All three streams are pipes, because Python under Wine cannot use a file of Linux."""
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        environment = self.environment | (env or {})
        return subprocess.Popen(["wine", *map(str, command)], env=environment, **streams | options)

    def install(self, archive):
        shutil.unpack_archive(archive, self.bundle.parent)
        self._call("wineboot", "--init")
        self._call("wine", "winecfg", "-v", "win10")
        self._call("wineserver", "--wait")
        (self.folder / "prefix/dosdevices/e:").symlink_to(self.bundle.parent)
        self._add_c_runtime()
        self._add_random_numbers()

    def switch_on(self):
        self._desktop = self.start(self.python, "-u", "-c", _HOLD_THE_DESKTOP)
        assert self._desktop.stdout.readline(), "The bundle's Python does not start under Wine."

    def switch_off(self):
        """End every process of this prefix, and no other."""
        subprocess.run(["wineserver", "--kill"], env=self.environment, check=False)
        self._call("wineserver", "--wait")

    def _add_c_runtime(self):
        """Only Python gets it. Wine's own programs keep theirs."""
        conda.create_for_windows(self.folder / "ucrt", _C_RUNTIME)
        shutil.copy(self.folder / "ucrt/ucrtbase.dll", self.python.parent)

    def _add_random_numbers(self):
        (self.folder / "random.def").write_text(_RANDOM_NUMBERS)
        library = self.drive_c / "windows/system32/bcryptprimitives.dll"
        self._call("x86_64-w64-mingw32-as", "-o", "empty.o", os.devnull)
        self._call(
            "x86_64-w64-mingw32-ld", "--shared", "-e0", "-o", library, "empty.o", "random.def"
        )

    def _call(self, *command):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        subprocess.run(command, cwd=self.folder, env=self.environment, check=True, **quiet)


@contextmanager
def windows_pc(archive):
    with TemporaryDirectory(prefix="wine-") as folder:
        pc = WindowsPC(Path(folder))
        try:
            pc.install(archive)
            pc.switch_on()
            yield pc
        finally:
            pc.switch_off()


def add_test_tools(pc):
    """Make the bundle's Python an ordinary one, and add the tests and their libraries."""
    python = pc.python.parent
    (python / interpreter.PATH_FILE).unlink()  # Some tests set PYTHONPATH.
    project = wheels.CHECKOUT / "pyproject.toml"
    wheels.install(python / interpreter.SITE_PACKAGES, "--requirements", project, "--extra", "dev")
    generated = shutil.ignore_patterns(".*", "__pycache__", "dist")
    shutil.copytree(wheels.CHECKOUT, pc.drive_c / "checkout", ignore=generated)
    if (released := Path(sys.prefix, "released")).exists():
        shutil.copytree(released, python / "released")


def run_pytest(pc, arguments, **env):
    """With -P, the tests use the inspkg in the bundle, and not the one in the checkout."""
    if data := os.environ.get("INSPKG_TEST_DATA"):
        env["INSPKG_TEST_DATA"] = str(PureWindowsPath("Z:", Path(data).resolve()))
    command = [pc.python, "-u", "-P", "-m", "pytest", "-p", "no:cacheprovider", *arguments]
    pytest = pc.start(*command, env=env, cwd=pc.drive_c / "checkout", stderr=subprocess.STDOUT)
    pytest.stdin.close()
    while output := pytest.stdout.read1():
        os.write(sys.stdout.fileno(), output)
    return pytest.wait()


if __name__ == "__main__":
    with windows_pc(sys.argv[1]) as pc:
        add_test_tools(pc)
        sys.exit(run_pytest(pc, sys.argv[2:]))
