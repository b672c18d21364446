"""The calls of the station service over HTTP."""

import shutil
import signal
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import urllib3

from inspkg import Inspector
from inspkg.line.inspecting import follower
from inspkg.line.service.api.reading import read_image
from inspkg.line.service.station_service import StationService
from inspkg_packager.base import limits
from plant import SITE, active, ask, does, edit, release, release_folder, says, second_product
from services import until
from station_service import Client, logged, png, serving_station

BETWEEN = 130  # NG for cap@1, and OK for cap@2


def test_an_answer_is_a_row_of_run(service):
    shutil.rmtree(".inspkg")
    (row,) = ask("run --station station images/d160.png")
    answer = service.inspect(Path("images/d160.png").read_bytes(), "part=%EC%BA%A1&lot=%3D1")
    same = row.keys() - {"image", "ms"}
    assert {key: answer[key] for key in same} == {key: row[key] for key in same}
    assert (answer["decision"], answer["version"], answer["part"]) == ("NG", 2, "캡")
    assert [(each["part"], each["lot"]) for each in logged()] == [("캡", "'=1")]
    assert service.call("POST", "/v1/inspect", fields={"a": png(10)})["decision"] == "OK"
    assert service.inspect(bytes([200] * 192), "width=16&height=12&pixels=Mono8")["score"] > 0.78


@pytest.mark.parametrize(
    ("pixels", "channels", "value_type", "color"),
    [
        ("mono8", 1, "u1", None),
        ("mono16", 1, "<u2", None),
        ("rgb8", 3, "u1", "rgb"),
        ("bgr16", 3, "<u2", "bgr"),
        ("bgra8", 4, "u1", "bgr"),
    ],
)
@pytest.mark.parametrize("padding", [0, 3])
def test_raw_pixels_keep_their_values(pixels, channels, value_type, color, padding):
    array = np.random.default_rng(0).integers(0, 2**16, (5, 7, channels)).astype(value_type)
    body = b"".join(row.tobytes() + bytes(padding) for row in array)
    query = {"width": "7", "height": "5", "pixels": pixels, "stride": str(len(body) // 5)}
    frame = read_image(memoryview(body), "", query)
    assert np.array_equal(frame.content, array[..., :3])
    assert frame.color == color


def test_each_failure_is_an_error_that_is_logged_and_names_its_cause(service, monkeypatch):
    monkeypatch.setattr(limits, "SERVICE_BYTES", 1000)
    failures = [
        (png(10)[:-20], "", 200, "damaged"),
        (png(10), "inspection=lid", 200, "for the inspection lid, but the inspection cap"),
        (png(10), "inspection=", 400, "inspection is empty"),
        (png(10), "lott=", 400, "lott"),
        (bytes(384), "width=16&height=12&pixels=mono16", 200, "16"),
        (b"", "", 400, "empty"),
        (png(10), "prat=7&lot=L1", 400, "prat"),
        (png(10), "part=1&part=2", 400, "more than once"),
        (png(10), "part=%B0%A1", 400, "UTF-8"),
        (png(10), f"part={'x' * 201}", 400, "200"),
        (bytes(192), "width=16&height=12", 400, "pixels"),
        (bytes(192), "width=16&height=12&pixels=bayer", 400, "bgra8"),
        (bytes(192), "width=-16&height=-12&pixels=mono8", 400, "width"),
        (bytes(191), "width=16&height=12&pixels=mono8", 400, "need 192 bytes"),
        (bytes(96), "width=16&height=12&pixels=mono8&stride=8", 400, "stride"),
        (bytes(1001), "", 413, "1,000 bytes"),
    ]
    for body, query, status, cause in failures:
        answer = service.inspect(body, query, expect=status)
        assert (answer["decision"], cause in answer["error"]) == ("ERROR", True), answer
    assert [row["decision"] for row in logged()] == ["ERROR"] * len(failures)
    assert [row["lot"] for row in logged() if "prat" in row["error"]] == ["L1"]
    assert all(row["package"] for row in logged())
    assert service.status()["counts"]["decisions"]["ERROR"] == len(failures)
    assert service.call("POST", "/v1/inspekt", 404)["decision"] == "ERROR"
    assert service.call("GET", "/v1/inspect", 405)["decision"] == "ERROR"


def test_the_views_of_a_part(two_views):
    with serving_station() as service:
        answer = service.part({"top": png(10), "side": ("a.png", png(200))}, "part=7")
        assert (answer["decision"], answer["version"]) == ("NG", 1)
        assert answer["views"]["top"]["decision"] == "OK"
        raw = "top.width=16&top.height=12&top.pixels=mono8"
        assert service.part({"top": bytes([20] * 192), "side": png(10)}, raw)["decision"] == "OK"
        assert "side" in service.part({"top": png(10)})["error"]
        assert service.inspect(png(10), "view=top")["is_partial"]
        assert "/v1/parts" in service.inspect(png(10), expect=400)["error"]
        assert "View side:" in service.part({"top": png(10), "side": b"text"})["error"]
        assert "no view top" in service.part({"side": png(10)}, raw, expect=400)["error"]
        twice = [("top", png(200)), ("top", png(10)), ("side", png(10))]
        assert "more than once" in service.part(twice, expect=400)["error"]
        assert "multipart" in service.call("POST", "/v1/parts", 400, body=png(10))["error"]
        cut = b'--b\r\nContent-Disposition: form-data; name="top"\r\n\r\n' + png(10)
        headers = {"Content-Type": "multipart/form-data; boundary=b"}
        assert "form" in service.call("POST", "/v1/parts", 400, body=cut, headers=headers)["error"]


def test_a_tray_that_uses_its_names_again_has_a_readable_log(service):
    for part in ("A1", "A2", "A1"):
        service.inspect(png(BETWEEN), f"part={part}")
    assert len(ask("replay cap@1 station/logs")["changed"]) == 3


def test_it_follows_each_switch_and_makes_them(service):
    second_product("--standby")
    status = service.status()
    assert (status["ready"], status["site"], status["version"]) == (True, SITE, 2)
    assert [each["inspection"] for each in status["installed"]] == ["lid"]
    assert status["rollback"]["to"]["thresholds"] == {"reject": 0.5}
    assert service.inspect(png(BETWEEN))["decision"] == "OK"

    seen = status["sha256"]
    done = service.switch("rollback", by="김민수", sha256=seen)
    assert (done["ready"], done["version"], done["backed_out"]) == (True, 1, ["cap@2"])
    assert "switched" in service.switch("rollback", 409, sha256=seen)["error"]
    assert service.inspect(png(BETWEEN))["decision"] == "NG"
    assert service.status()["counts"]["decisions"] == {"OK": 0, "REVIEW": 0, "NG": 1, "ERROR": 0}
    assert not service.status()["rollback"]["possible"]

    service.switch("changeover", 409, name="lid", sha256=seen)
    assert "blank" in service.switch("changeover", 400, name="lid", reason=" ")["error"]
    assert "nmae" in service.switch("changeover", 400, nmae="lid")["error"]
    assert service.switch("changeover", name="lid")["stopped"] == ["cap"]
    assert service.inspect(png(10))["inspection"] == "lid"
    does("changeover cap --station station")
    assert service.inspect(png(10))["inspection"] == "cap"
    assert "김민수" in says("history")


def test_it_starts_with_a_damaged_package_so_that_someone_can_roll_back(updated):
    edit(release_folder() / "thresholds.json", "0.52", "0.99")
    with serving_station() as service:
        status = service.status()
        assert (status["state"], "thresholds.json" in status["why"]) == ("fault", True)
        assert service.inspect(png(10), expect=503)["decision"] == "ERROR"
        assert service.switch("rollback")["ready"]
        assert service.inspect(png(10))["decision"] == "OK"


def test_a_rollback_is_offered_again_after_a_repair_by_hand(running, monkeypatch):
    monkeypatch.setattr("inspkg.line.service.station_facts._DAMAGE_SECONDS", 0)
    thresholds = release_folder() / "thresholds.json"
    release(0.52)
    edit(thresholds, "0.5", "0.9")
    with serving_station() as service:
        assert "thresholds.json" in service.status()["rollback"]["why_not"]
        edit(thresholds, "0.9", "0.5")
        assert service.status()["rollback"]["possible"]


def test_a_service_for_one_of_two_inspections(updated):
    second_product("--add")
    second_product("--standby", name="seal")
    with serving_station() as service:
        assert service.inspect(png(10), expect=503)["decision"] == "ERROR"
    with serving_station(name="cap") as service:
        assert service.status()["installed"] == []
        assert service.switch("rollback")["version"] == 1
    assert active() == {"cap": 1, "lid": 1}


def test_it_waits_for_the_first_package_of_a_station(exported):
    does(f"site add {SITE} --dir station")
    with serving_station() as service:
        assert service.status()["state"] == "nothing-runs"
        does(f"apply cap@1 --site {SITE}")
        assert service.inspect(png(10))["version"] == 1
        Path("station/journal").rename("elsewhere")
        assert service.inspect(png(10), expect=503)["decision"] == "ERROR"
        assert service.status()["state"] == "fault"


def hold(monkeypatch, owner, name):
    """Make a function wait, until the returned event is set."""
    go_on = threading.Event()
    real = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *args: go_on.wait(60) and real(*args))
    return go_on


def test_it_answers_busy_while_a_package_loads_and_never_uses_the_old_one(updated, monkeypatch):
    with serving_station(wait_seconds=0.05, spare_mb=0) as service:
        go_on = hold(monkeypatch, follower, "load")
        does("rollback --station station")
        answer = service.inspect(png(BETWEEN), expect=503)
        state = service.status()["state"]
        go_on.set()
        assert (answer["decision"], answer["busy"], state) == ("ERROR", True, "loading")
        until(lambda: service.status()["ready"])
        assert service.inspect(png(BETWEEN))["decision"] == "NG"


@pytest.mark.parametrize(("places", "cause"), [(2, "already holds 2"), (16, "within 500 ms")])
def test_it_answers_busy_rather_than_late(updated, monkeypatch, places, cause):
    monkeypatch.setattr(limits, "SERVICE_REQUESTS", places)
    go_on = hold(monkeypatch, StationService, "inspect")
    with serving_station(wait_seconds=0.5) as service, ThreadPoolExecutor() as pool:
        calls = [pool.submit(service.inspect, png(10), expect=None) for _ in range(3)]
        until(lambda: any(call.done() for call in calls))
        go_on.set()
        answers = sorted((call.result() for call in calls), key=lambda answer: answer["busy"])
    assert [each["decision"] for each in answers] == ["OK", "OK", "ERROR"]
    assert cause in answers[2]["error"]
    assert sorted(row["decision"] for row in logged()) == ["ERROR", "OK", "OK"]


def test_a_sender_that_stops_gives_its_place_back(service, monkeypatch):
    monkeypatch.setattr(limits, "SERVICE_REQUESTS", 1)
    monkeypatch.setattr("inspkg.line.service.api.calls._BODY_SECONDS", 0.2)
    with socket.create_connection(("127.0.0.1", service.url.rpartition(":")[2])) as sender:
        sender.sendall(b"POST /v1/inspect HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n")
        assert b" 408 " in sender.recv(1000)
    assert service.inspect(png(10))["decision"] == "OK"


def test_a_request_whose_sender_has_left_is_not_ok(updated, monkeypatch):
    with serving_station(spare_mb=0) as service:
        go_on = hold(monkeypatch, follower, "load")
        does("rollback --station station")
        with pytest.raises(urllib3.exceptions.ReadTimeoutError):
            service.inspect(png(10), "part=7", timeout=0.2)
        assert service.status()["state"] == "loading"
        go_on.set()
        (row,) = until(logged)
    assert (row["part"], row["decision"]) == ("7", "ERROR")


def test_the_errors_of_one_product_do_not_count_for_another(service):
    second_product("--standby")
    service.inspect(png(BETWEEN))
    service.switch("changeover", name="lid")
    service.inspect(png(BETWEEN), "inspection=cap")
    with Inspector.from_station("station", log="station/logs") as inspector:
        says("station check --station station")
        inspector.log_error("The camera gave no image.")
    assert [bool(row["package"]) for row in logged()] == [True, True, False]
    assert ask("replay cap@1 station/logs")["parts"] == 1


def test_the_description_has_each_key_of_the_answers(service):
    document = service.call("GET", "/openapi.json")
    answers = {
        "/v1/inspect": service.inspect(png(10)),
        "/v1/parts": service.part({"top": png(10)}),
        "/v1/status": service.status(),
        "/v1/changeover": service.switch("changeover", name="cap"),
        "/v1/rollback": service.switch("rollback"),
    }
    assert answers.keys() == document["paths"].keys()
    for path, answer in answers.items():
        (call,) = document["paths"][path].values()
        name = call["responses"]["200"]["content"]["application/json"]["schema"]["$ref"]
        schema = document["components"]["schemas"][name.rpartition("/")[2]]
        assert schema["properties"].keys() == answer.keys()


def test_the_command(updated, processes, monkeypatch):
    process, url = processes.serve("station serve --station station --port 0")
    assert Client(url).switch("rollback")["version"] == 1
    assert active() == {"cap": 1}
    opened = []
    monkeypatch.setattr("webbrowser.open", opened.append)
    port = url.rpartition(":")[2]
    says(f"station serve --station station --port {port} --open")
    assert opened == [url]
    if sys.platform != "win32":  # There, this signal ends a process at once.
        process.send_signal(signal.SIGTERM)
        assert process.wait() == 0
        assert not list(Path("station/running").glob("*.json"))
