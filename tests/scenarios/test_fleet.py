"""Real server and agent processes, on PostgreSQL and S3."""

import os
from contextlib import closing
from pathlib import Path

import pytest

from agents import Gate, add_agent, agent, folder_of, get, invite, states
from inspkg_packager.station.folder import Station
from plant import SITE, active, ask, does, says, start_case
from services import free_ports, until, write_certificate

NAME = "cell-classifier"
SITES = [f"gumi/line{number}/cam1" for number in range(1, 6)]
FAULTY = SITES[3]
# Once its flag file exists, this PC resizes images another way, as after a careless upgrade.
CARELESS_UPGRADE = """
import os
if os.path.exists("upgraded"):
    from PIL import Image
    resize = Image.Image.resize
    Image.Image.resize = lambda image, size, *_, **__: resize(image, size, Image.NEAREST)
"""


def export_two_versions(data):
    start_case(data, NAME, range(0, 120, 10))
    does(f"threshold set {NAME} reject=0.5")
    does(f"export {NAME}")
    weights = Path("model.onnx.data")
    changed = weights.read_bytes() + b"so that agents must download it"
    weights.unlink()
    weights.write_bytes(changed)
    does(f"export {NAME} --new-model")


def versions():
    return [active(folder_of(site)).get(NAME) for site in SITES]


def outcomes(line, code=0):
    return [step["outcome"] for step in ask(line, why="for a test", code=code)["sites"]]


@pytest.mark.backends("postgresql+s3", only=True)
@pytest.mark.long
def test_five_stations_converge_through_a_failed_self_test_and_two_outages(
    registry, data, processes, postgres
):
    export_two_versions(data)
    keyless = {"env": os.environ | {"INSPKG_HOME": str(Path("../server").absolute())}}
    serve = f"serve --port {free_ports(1)[0]}"
    server, url = processes.serve(serve, **keyless)
    Path("pc").mkdir()
    Path("pc/sitecustomize.py").write_text(CARELESS_UPGRADE)
    with closing(Gate(url)) as gate:
        for site in SITES:
            line = f"agent --station {folder_of(site)} --server {gate.url} --interval 0.3"
            own = {"PYTHONPATH": "pc"} if site == FAULTY else {}
            log = f"{folder_of(site)}.log"
            processes.start(f"{line} --invitation {invite(site)}", log, env=os.environ | own)
        until(lambda: says("status").count("inspkg site accept") == 5)
        assert len(ask("site accept gumi")) == 5
        assert outcomes(f"rollout {NAME}@1 --site gumi") == ["done"] * 5

        Path("upgraded").touch()
        failed = outcomes(f"rollout {NAME}@2 --site gumi --first {FAULTY}", code=1)
        assert (failed, versions()) == (["stopped"] * 3 + ["failed", "stopped"], [1] * 5)

        gate.allowed = Path(f"{NAME}-2.inspkg").stat().st_size // 3
        assert outcomes(f"rollout {NAME}@2 --site gumi --first 5 --wait 0") == ["pending"] * 5
        parts = until(lambda: len(found := list(Path().glob("*/downloads/*.part"))) == 5 and found)
        until(lambda: all(part.stat().st_size > gate.allowed // 2 for part in parts))
        server.kill()
        server.wait()
        postgres.crash()
        gate.allowed = None
        says(f"station check --station {folder_of(SITES[0])}")  # a receipt that has to wait
        postgres.start()
        server, _ = processes.serve(serve, **keyless)
        until(lambda: 2 in versions())
        postgres.crash()  # and once more, under a running server, while receipts are coming in
        until(lambda: get(f"{url}/health").status == 503)
        postgres.start()
        until(lambda: states() == dict.fromkeys(SITES, "ok") | {FAULTY: "failed"})

        assert versions() == [2, 2, 2, 1, 2]
        assert "failed its self-test" in says(f"status --site {FAULTY}")
        for site in SITES:
            starts = Path(f"{folder_of(site)}.log").read_text().split(f"{NAME}@2 from byte ")[1:]
            assert int(starts[-1].split()[0]) > 0
        assert outcomes(f"rollback --package {NAME}@2") == ["done"] * 4
        assert versions() == [1] * 5

    for site in SITES:
        journal = [record.number for record in Station(Path(folder_of(site))).journal.records]
        received = [h["details"].get("number") for h in ask(f"history --site {site}")]
        assert [number for number in received if number] == journal
    assert ask("audit")["passed"]
    assert not Path("../server/key.pem").exists()


def test_two_servers_share_a_registry_and_one_speaks_tls(server, processes):
    write_certificate()
    assert "not a PEM certificate" in says("serve --cert key.pem --cert-key tls.key", code=2)
    _, secure = processes.serve("serve --port 0 --cert tls.pem --cert-key tls.key")
    add_agent(server, SITE)
    does(f"apply cap@1 --site {SITE} --wait 0")
    assert "--ca" in agent(secure, SITE, code=3)
    agent(secure, SITE, "--ca tls.pem")
    does(f"station check --station {folder_of(SITE)}", why=None)
    agent(server, SITE)
    assert [h["kind"] for h in ask("history")][-3:] == ["order", "apply", "check"]
