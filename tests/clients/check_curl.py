"""The guide's examples for curl and C++ work as they are written."""

import json
import re
import shlex
from pathlib import Path

from services import free_ports
from station_service import png, serving_station

GUIDE = (Path(__file__).parents[2] / "docs/guides/line-program.md").read_text("utf-8")
MAIN = """
#include <fstream>
#include <iostream>
int main(int count, char** words) {
    CURL* curl = curl_easy_init();
    for (int at = 1; at < count; at += 2) {
        std::ifstream file(words[at + 1], std::ios::binary);
        std::cout << inspect(curl, words[at], {std::istreambuf_iterator<char>(file), {}}) << ' ';
    }
}
"""


def example(language):
    return re.search(f"```{language}\n(.*?)```", GUIDE, re.DOTALL)[1]


def test_curl(running, tools):
    Path("image.png").write_bytes(png(200))
    with serving_station() as service:
        command = shlex.split(example("sh").replace("http://127.0.0.1:8750", service.url))
        answer = json.loads(tools.run(*command))
    assert (answer["decision"], answer["part"]) == ("NG", "A-0042")


def test_cpp(running, tools):
    Path("line.cpp").write_text(example("cpp") + MAIN)
    libcurl = [f"-I{tools.folder}/include", f"-L{tools.folder}/lib", "-lcurl"]
    tools.run("g++", "-Wall", "-Werror", "line.cpp", *libcurl, "-o", "line")
    Path("good").write_bytes(png(10))
    Path("bad").write_bytes(png(200))
    with serving_station() as service:
        url = f"{service.url}/v1/inspect"
        nobody = f"http://127.0.0.1:{free_ports(1)[0]}"
        calls = (url, "good", url, "bad", url, "missing", f"{url}x", "good", nobody, "good")
        assert tools.run("./line", *calls).split() == ["OK", "NG", "ERROR", "ERROR", "ERROR"]
