"""The C# client and its sample, on .NET 8 and on Mono with the API of .NET Framework."""

import json
import re
import shutil
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from PIL import Image

from inspkg_packager.base import limits
from plant import REJECT, SITE, active, does, edit, release_folder, says, second_product, start_case
from services import free_ports, write_certificate
from station_service import give_cap_two_views, logged, png, serving_station

ROOT = Path(__file__).parents[2]
SOURCES = ROOT / "examples/csharp"
FRAMEWORK = ("mscorlib", "System", "System.Core", "System.Net.Http")
FRAMEWORK += ("System.Runtime.Serialization", "System.Xml")
GOOD = {"decision": "OK", "error": None, "sha256": "a" * 64}


def build_for_framework(tools, program, source):
    api = tools.folder / "lib/mono/4.7.2-api"
    options = ["-noconfig", "-nostdlib", "-langversion:7.3", "-warnaserror", f"-out:{program}"]
    references = [f"-r:{api}/{name}.dll" for name in FRAMEWORK]
    tools.run("csc", *options, *references, SOURCES / "StationClient.cs", source)
    return ["mono", program]


@pytest.fixture(scope="session")
def programs(tools, tmp_path_factory):
    folder = tmp_path_factory.mktemp("csharp")
    project = shutil.copytree(SOURCES, folder / "sample", ignore=lambda *_: ["bin", "obj"])
    no_packages = ["--source", tmp_path_factory.mktemp("empty")]
    options = ["--disable-build-servers", "-warnaserror", "--output", folder / "out"]
    tools.run("dotnet", "build", project, *no_packages, *options)
    return {
        "dotnet": ["dotnet", folder / "out/LineSample.dll"],
        "mono": build_for_framework(tools, folder / "Framework.exe", SOURCES / "Program.cs"),
    }


@pytest.fixture(params=["dotnet", "mono"])
def sample(request, programs, talk_to):
    """Starts the sample on a German PC whose proxy does not work."""
    Path("good.png").write_bytes(png(10))
    Path("bad.png").write_bytes(png(200))
    proxy = f"http://127.0.0.1:{free_ports(1)[0]}"

    def start(*arguments):
        settings = {"LC_ALL": "de_DE.UTF-8", "http_proxy": proxy, "https_proxy": proxy}
        ask = talk_to(*programs[request.param], *arguments, **settings)
        ask("timeout 60000")
        return ask

    return start


def test_files_pixels_and_korean_names(updated, sample):
    Path("불량 1.png").write_bytes(png(200))
    Path("padded.raw").write_bytes((bytes([10] * 16) + bytes([255] * 4)) * 12)
    with serving_station() as service:
        ask = sample(service.url)
        assert ask("inspect 7 good.png").startswith("OK pass part=7 package=cap@2 score=0,039216 ")
        assert ask('inspect "캡 #1" "불량 1.png"').startswith("NG eject part=캡 #1 ")
        assert "score=0,039216" in ask("inspect 8 padded.raw,16,12,mono8,20")
        assert re.match("ERROR eject .*stride", ask("inspect 9 padded.raw,16,12,mono8,0"))
        assert re.match("ERROR eject .*missing.png", ask("inspect 10 missing.png"))
    assert [row["part"] for row in logged()] == ["7", "캡 #1", "8", "9"]


def test_the_views_of_a_part(prepared, sample):
    give_cap_two_views()
    edit("cap.toml", "'top'", "'위'")
    for path in Path("images").glob("*-top.png"):
        path.rename(str(path).replace("-top", "-위"))
    Path("golden.csv").write_bytes(Path("golden.csv").read_bytes().replace(b"-top", "-위".encode()))
    for line in ("golden set cap golden.csv", "export cap", f"site add {SITE} --dir station"):
        does(line)
    does(f"apply cap@1 --site {SITE}")
    Path("good.raw").write_bytes(bytes([10] * 192))
    with serving_station() as service:
        ask = sample(service.url)
        assert re.match("NG .*views=side:Ng,위:Ok", ask("part 7 위=good.png side=bad.png"))
        assert ask("part 8 위=good.raw,16,12,mono8,16 side=good.png").startswith("OK pass part=8")
        assert re.match("ERROR .*side", ask("part 9 위=good.png"))


def test_status_changeover_and_rollback(updated, sample):
    second_product("--standby")
    edit(release_folder() / "thresholds.json", "0.52", "0.99")
    with serving_station() as service:
        ask = sample(service.url)
        assert re.match("STOP .*thresholds.json", ask("status"))
        assert ask('rollback 김민수 "too many rejects"') == "READY cap@1"
        assert ask("status") == "READY cap@1 installed=lid@1 rollback="
        assert re.match("STOP nut is not installed .*cap, lid", ask("changeover nut Kim test"))
        assert ask('changeover lid Jürgen "Auftrag C:\\4711"') == "READY lid@1"
    history = says("history")
    assert [word in history for word in ("김민수", "Jürgen", "4711")] == [True] * 3


def test_a_busy_service_and_a_wrong_path(running, sample, monkeypatch):
    with serving_station() as service:
        assert re.match("ERROR .*Not Found", sample(f"{service.url}/x")("inspect 1 good.png"))
        monkeypatch.setattr(limits, "SERVICE_REQUESTS", 0)
        assert sample(service.url)("inspect 1 good.png").startswith("ERROR eject busy=True")
    assert len(logged()) == 1


def test_a_service_that_is_down_and_then_restarts(running, sample, processes):
    (port,) = free_ports(1)
    serve = f"station serve --station station --port {port}"
    ask = sample(f"http://127.0.0.1:{port}")
    assert ask("inspect 1 good.png").startswith("ERROR eject")
    for line in ("status", "changeover cap Kim test", "rollback Kim test"):
        assert ask(line).startswith("STOP")
    for part in (2, 3):
        process, _ = processes.serve(serve)
        assert ask(f"inspect {part} good.png").startswith(f"OK pass part={part}")
        process.kill()
        process.wait()


def test_a_token_and_a_certificate(running, sample):
    write_certificate()
    Path("tls.pem").rename("other.pem")
    write_certificate()
    token = "a-token-with-enough-characters"
    Path("token").write_text(f"{token}\r\n")
    Path("wrong").write_text(token[::-1])
    with serving_station(tls=(Path("tls.pem"), Path("tls.key")), token=token) as service:
        assert sample(service.url, "token", "tls.pem")("inspect 1 good.png").startswith("OK")
        assert re.match("STOP .*token", sample(service.url, "wrong", "tls.pem")("status"))
        for arguments in (["token", "other.pem"], []):
            assert sample(service.url, *arguments)("inspect 2 good.png").startswith("ERROR")
    assert len(logged()) == 1


@contextmanager
def scripted_service(answers):
    """Sends the next of `answers` for each request. None closes the connection with no answer."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            requests.append(self.headers)
            answer = answers[min(len(requests), len(answers)) - 1]
            self.close_connection = answer is None
            self.wfile.write(answer or b"")

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", requests
        server.shutdown()


def response(body, status=200):
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    head = f"HTTP/1.1 {status} X\r\nContent-Length: {len(data)}\r\nLocation: /v1/inspect\r\n\r\n"
    return head.encode() + data


def test_only_a_whole_ok_in_a_good_status_passes(sample):
    whole = json.dumps(GOOD).encode()
    wrong = [
        *(response(GOOD, status) for status in (202, 307, 400, 500, 503)),
        *(response(GOOD | {"decision": each}) for each in ("MAYBE", "ok", "OK ", 1, "1", None)),
        *(response(each) for each in (b"", b"OK", b"<html>OK</html>", b"\xff", "OK", [GOOD], None)),
        response(whole[:-1]),
        response(whole[:-1] + b', "class_scores": {}'),
        response(whole + b"more"),
        response(whole[:-1] + b', "decision": "NG"}'),
        response({"decision": "OK"}),
        response(GOOD | {"error": "The camera is dark."}),
    ]
    review = response(GOOD | {"decision": "REVIEW", "a_new_key": [{}], "score": 1e-7})
    with scripted_service([*wrong, review, response(GOOD)]) as (url, requests):
        ask = sample(url)
        for answer in wrong:
            assert re.match(r"ERROR eject busy=False \w", ask("inspect 1 good.png")), answer
        assert ask("inspect 1 good.png").startswith("REVIEW eject")
        assert ask("inspect 1 good.png").startswith("OK pass")
        assert ask("changeover cap Kim test").startswith("STOP")
    assert not any("Expect" in headers for headers in requests)


@pytest.mark.parametrize("stalled", [b"", response(GOOD)[:-5]], ids=["no answer", "half an answer"])
def test_a_timeout(sample, stalled):
    with scripted_service([stalled]) as (url, _):
        ask = sample(url)
        ask("timeout 500")
        assert re.match("ERROR .*within 500 ms", ask("inspect 1 good.png"))


@pytest.mark.parametrize("line", ["inspect 2 good.png", "changeover lid Kim test"])
def test_a_request_whose_answer_is_lost_is_not_repeated(sample, line):
    with scripted_service([response(GOOD), None, response(GOOD)]) as (url, requests):
        ask = sample(url)
        assert ask("inspect 1 good.png").startswith("OK")
        assert ask(line).startswith(("ERROR", "STOP"))
    assert len(requests) == 2


def test_the_calls_that_the_sample_does_not_use(updated, tools):
    checks = build_for_framework(tools, "Checks.exe", Path(__file__).with_name("Checks.cs"))
    with serving_station(wait_seconds=60) as service:
        shown = dict(line.split(" ", 1) for line in tools.run(*checks, service.url).splitlines())
    assert {name: value for name, value in shown.items() if value != "Error"} == {
        "unset": "Error Error False",
        "buffer": "Ok",
        "together": ",".join(["Ok,Ng"] * 4),
        "rollback-twice": "True False True",
    }
    assert (logged()[0]["lot"], active()) == ("a+b&c=%41", {"cap": 1})


def test_the_example_in_the_guide(running, tools):
    guide = (ROOT / "docs/guides/line-program.md").read_text("utf-8")
    example = re.search("```csharp\n(.*?)```", guide, re.DOTALL)[1]
    Path("image.png").write_bytes(png(10))
    with serving_station() as service:
        body = example.replace("new StationClient", f'new StationClient("{service.url}")')
        main = f"class Guide {{ static void Main() {{\n{body}}} }}"
        Path("Guide.cs").write_text(f"using System; using Inspkg;\n{main}")
        assert tools.run(*build_for_framework(tools, "Guide.exe", "Guide.cs")) == "pass\n"


@pytest.mark.parametrize("name", REJECT)
def test_real_cases_give_the_training_tools_decisions(registry, data, programs, talk_to, name):
    Path("masks").symlink_to(data / "cases/tile-segmenter/masks")
    case, golden = start_case(data, name, only=range(0, 80, 7))  # for a quick export
    does(f"export {name}")
    does(f"site add {SITE} --dir station")
    does(f"apply {name}@1 --site {SITE}")
    with serving_station() as service:
        dotnet, mono = (talk_to(*program, service.url) for program in programs.values())
        for ask in dotnet, mono:
            ask("timeout 60000")
        for number, row in enumerate(golden):
            path = case / row["image"]
            answers = [dotnet(f'inspect {number} "{path}"')]
            if number % 20 == 0:
                answers.append(mono(f"inspect {number} {as_padded_pixels(path)}"))
            for answer in answers:
                assert answer.split()[0] == row["decision"], answer
                score = float(re.search(r"score=(\S+)", answer)[1])
                assert score == pytest.approx(float(row["score"]), abs=1e-4)


def as_padded_pixels(path):
    """Write the rows as a Windows bitmap holds them, and return the sample's word for that file."""
    image = Image.open(path).convert("RGB")
    stride = (image.width * 3 + 3) // 4 * 4
    Path("frame.raw").write_bytes(image.tobytes("raw", "BGR", stride))
    return f"frame.raw,{image.width},{image.height},bgr8,{stride}"
