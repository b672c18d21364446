"""Runs a station service for a test, and calls it as a line program would."""

import io
from contextlib import contextmanager
from pathlib import Path

import urllib3
from PIL import Image

import agents
from inspkg.line.inspecting.recorder import LogSettings
from inspkg.line.service.running import station_app
from inspkg.line.service.settings import ServiceSettings
from plant import append, does, edit, rows


class Client:
    def __init__(self, url, **pool_options):
        self.url = url
        self._pool = urllib3.PoolManager(retries=False, timeout=60, **pool_options)

    def call(self, method, path, expect=200, **options):
        response = self._pool.request(method, self.url + path, **options)
        assert expect in (None, response.status), response.data
        return response.json()

    def inspect(self, body, query="", **options):
        return self.call("POST", f"/v1/inspect?{query}", body=body, **options)

    def part(self, views, query="", **options):
        return self.call("POST", f"/v1/parts?{query}", fields=views, **options)

    def status(self, **options):
        return self.call("GET", "/v1/status", **options)

    def switch(self, kind, expect=200, **body):
        return self.call("POST", f"/v1/{kind}", expect, json={"reason": "for a test", **body})


@contextmanager
def serving_station(**settings):
    """The service of the folder `station`, in a thread of this process."""
    station = Path("station").absolute()
    chosen = ServiceSettings(station=station, logs=LogSettings(station / "logs"), **settings)
    with station_app(chosen) as app, agents.running(app, chosen.tls) as url:
        yield Client(url)


def png(level, image_format="png"):
    """The score of the test model is level / 255."""
    file = io.BytesIO()
    Image.new("L", (16, 12), level).save(file, image_format)
    return file.getvalue()


def logged():
    return [row for path in sorted(Path("station/logs").glob("*.csv")) for row in rows(path)]


def give_cap_two_views():
    """Change the prepared inspection, so that each part has a top and a side."""
    views = "views = ['top', 'side']"
    append("cap.toml", f"\n[part]\npattern = '(?P<part>\\w+)-(?P<view>\\w+)'\n{views}\n")
    for path in list(Path("images").iterdir()):
        path.with_stem(f"{path.stem}-side").write_bytes(path.read_bytes() + b"\0")
        path.rename(path.with_stem(f"{path.stem}-top"))
    lines = Path("golden.csv").read_text().splitlines(keepends=True)[1:]
    edit("golden.csv", ".png", "-top.png")
    append("golden.csv", "".join(lines).replace(".png", "-side.png"))
    does("golden set cap golden.csv")
