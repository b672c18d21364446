"""Four clients call one service, while the station switches and bad requests arrive."""

import random
import socket
import sys
from bisect import bisect
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from time import monotonic

import pytest

from plant import SITE, does, second_product
from services import until
from station_service import Client, logged, png

CLIENTS = 4
REJECT = {("cap", 1): 0.5, ("cap", 2): 0.52, ("lid", 1): 0.5}
LEVELS = (10, 130, 200)  # The middle one tells cap@1 from cap@2.
FILES = {level: png(level) for level in LEVELS}
BAD = [
    (png(10)[:-20], ""),
    (b"", ""),
    (bytes(50), "width=16&height=12&pixels=mono8"),
    (png(10), "lott=1"),
]


def send(url, seed, count, answers):
    client = Client(url)
    rng = random.Random(seed)
    for _ in range(count):
        level = rng.choice(LEVELS)
        began = monotonic()
        match rng.randrange(20):
            case 0:
                assert client.inspect(*rng.choice(BAD), expect=None)["decision"] == "ERROR"
                answer = None
            case 1:
                answer = client.part({"top": FILES[level]})
            case 2 | 3 | 4:
                answer = client.inspect(bytes([level] * 192), "width=16&height=12&pixels=mono8")
            case _:
                answer = client.inspect(FILES[level])
        found = answer and ((answer["inspection"], answer["version"]), answer["decision"])
        answers.append((began, monotonic(), level, found))


def hang_up_in_the_body(url):
    with socket.create_connection(("127.0.0.1", url.rpartition(":")[2])) as sender:
        sender.sendall(
            b"POST /v1/inspect HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n1"
        )


def megabytes(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("RssAnon:")[2].split()[0]) / 1024


@pytest.mark.parametrize(
    ("calls", "rounds"), [(800, 1), pytest.param(100_000, 25, marks=pytest.mark.slow)]
)
def test_no_result_comes_from_the_wrong_package(updated, processes, calls, rounds):
    second_product("--standby")
    process, url = processes.serve("station serve --station station --port 0 --wait-ms 60000")
    client = Client(url)
    switches = [
        (("cap", 1), lambda: client.switch("rollback")),
        (("lid", 1), lambda: does("changeover lid --station station")),
        (("cap", 1), lambda: client.switch("changeover", name="cap")),
        (("cap", 2), lambda: does(f"apply cap@2 --site {SITE} --again")),
    ] * rounds
    answers, starts, ends, memory = [], [], [], []
    with ThreadPoolExecutor(CLIENTS) as pool:
        senders = [pool.submit(send, url, n, calls // CLIENTS, answers) for n in range(CLIENTS)]
        for number, (_, switch) in enumerate(switches, start=1):
            due = calls * number // (len(switches) + 1)
            until(lambda due=due: len(answers) >= due or all(each.done() for each in senders))
            hang_up_in_the_body(url)
            starts.append(monotonic())
            switch()
            ends.append(monotonic())
            memory.append(megabytes(process) if sys.platform == "linux" else 0)
        for sender in senders:
            sender.result()

    in_turn = [("cap", 2), *(package for package, _ in switches)]
    for began, ended, level, found in answers:
        if found:
            package, decision = found
            assert package in in_turn[bisect(ends, began) : bisect(starts, ended) + 1]
            assert decision == ("NG" if level / 255 >= REJECT[package] else "OK")
    until(lambda: len(logged()) >= calls + len(switches))
    assert len(logged()) == calls + len(switches)
    warm = memory[len(memory) // 5]
    print(f"{warm:.0f} MB after the first fifth of the calls, and {memory[-1]:.0f} MB at the end")
    assert memory[-1] < warm + 10
