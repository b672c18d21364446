"""Times what the station service adds to an inspection. docs/speed.md has the results."""

import http.client
import io
import json
import os
import sys
import time
import timeit
from contextlib import chdir, closing
from pathlib import Path
from statistics import median

import numpy as np
from PIL import Image

from inspkg import Inspector
from inspkg_packager.base import disk

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/support"))
from agents import Processes
from plant import SITE, append, does, inspkg, prepare

BLOCKS = 10
FILES = 20


def compare(name: str, port: str, image: bytes | np.ndarray, query: str, repeats: int) -> None:
    """Time a call from its first byte to its parsed answer, and a plain Inspector with no log.

    The two take turns: first in blocks, and then after each call, when the caches are cold.
    """
    body = image if isinstance(image, bytes) else image.tobytes()
    connection = http.client.HTTPConnection("127.0.0.1", int(port))

    def call_service() -> float:
        connection.request("POST", f"/v1/inspect?{query}", body)
        return json.load(connection.getresponse())["score"]

    with Inspector.from_station("station") as inspector:
        assert call_service() == inspector.inspect(image, color="bgr").score is not None
        for turn in (repeats // BLOCKS, 1):
            served, direct = [], []
            for _ in range(repeats // turn):
                served += timeit.repeat(call_service, number=1, repeat=turn)
                direct += timeit.repeat(
                    lambda: inspector.inspect(image, color="bgr"), number=1, repeat=turn
                )
            usual = 1000 * median(direct)
            print(
                f"{name}, {turn} at a time: Inspector {usual:.2f} ms, the service adds "
                f"{1000 * median(served) - usual:.2f} ms "
                f"(p99 {1000 * np.percentile(served, 99) - usual:.1f} ms)"
            )


def time_watching(port: str, image: bytes, old_files: int) -> None:
    """Time from a new file to its result, in a folder that already has other files."""
    connection = http.client.HTTPConnection("127.0.0.1", int(port))

    def counter() -> int:
        connection.request("GET", "/v1/status")
        return json.load(connection.getresponse())["last"]["counter"]

    for number in range(old_files):
        Path(f"camera/{number}.txt").touch()
    before = counter()
    Path(f"camera/{old_files}-first.png").write_bytes(image)
    while counter() == before:
        time.sleep(1)
    delays = []
    for number in range(FILES):
        before = counter()
        began = time.perf_counter()
        Path(f"camera/{old_files}-{number}.png").write_bytes(image)
        while counter() == before:
            time.sleep(0.005)
        delays.append(time.perf_counter() - began)
    print(f"A watched folder with {old_files:,} other files: {median(delays):.2f} s")


def main() -> None:
    inspkg("init --name benchmark")
    prepare()
    append("cap.toml", '\n[frames]\nsize = "any"\ncolor = "any"\nlevels = "any"\n')
    does("export cap")
    does(f"site add {SITE} --dir station")
    does(f"apply cap@1 --site {SITE}")
    Path("camera").mkdir()
    rng = np.random.default_rng(0)
    small = io.BytesIO()
    Image.fromarray(rng.integers(60, 120, (256, 256), np.uint8)).save(small, "png")
    dark, bright = (rng.integers(n, n + 60, (2048, 2448, 3), np.uint8) for n in (60, 160))
    raw = "width=2448&height=2048&pixels="
    with closing(Processes()) as processes:
        _, url = processes.serve("station serve --station station --port 0 --watch camera")
        port = url.rpartition(":")[2]
        compare("A PNG of 256 x 256", port, small.getvalue(), "", 2000)
        compare("5 megapixels, gray", port, dark[..., 0].copy(), f"{raw}mono8", 100)
        compare("5 megapixels, color", port, dark, f"{raw}bgr8", 100)
        compare("5 megapixels, color, NG", port, bright, f"{raw}bgr8", 100)
        for old_files in (0, 10_000, 100_000):
            time_watching(port, small.getvalue(), old_files)


if __name__ == "__main__":
    with disk.scratch() as folder, chdir(folder):
        os.environ.update(INSPKG_HOME=str(folder / "home"), INSPKG_REGISTRY=".inspkg")
        main()
