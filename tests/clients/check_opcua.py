"""The command's OPC UA server, with a client that shares no code with it."""

import json
import socket
import ssl
from pathlib import Path

import pytest

from inspkg.line.service.plc.certificate import load_identity
from inspkg.line.service.settings import PlcSecurity
from plant import active, says, second_product
from services import free_ports, until
from station_service import Client, png

PASSWORD = "a-password-with-enough-characters"
SECURE = "--opcua-cert opcua.der --opcua-cert-key opcua.pem --opcua-user plc1"
RESULT = ["Result.Counter", "Result.Decision", "Result.PartId"]


@pytest.fixture
def plc(talk_to):
    own = PlcSecurity(certificate=Path("plc.der"), key=Path("plc.pem"), user="a", password=PASSWORD)
    load_identity(own, "127.0.0.1", "urn:plc")
    Path("plc.crt").write_text(ssl.DER_cert_to_PEM_cert(own.certificate.read_bytes()))
    ask = talk_to("node", Path(__file__).with_name("plc.js"))
    return lambda command, argument=None: json.loads(ask(json.dumps([command, argument])))


@pytest.fixture
def port():
    return free_ports(1)[0]


def serve(port, options=""):
    return f"station serve --station station --port 0 --opcua-port {port} {options}"


def change_over(plc, product):
    plc("write", {"Changeover.Request": False})
    assert (
        plc("write", {"Changeover.ProductId": product, "Changeover.Request": True}) == ["Good"] * 2
    )
    until(lambda: plc("read", ["Changeover.Busy"]) == [False])
    return plc("read", ["Changeover.Done", "Changeover.Failed", "Station.ProductId"])


def test_results_changeovers_and_a_restart(running, processes, plc, port):
    second_product("--standby")
    address = {"url": f"opc.tcp://127.0.0.1:{port}"}
    process, url = processes.serve(serve(port))
    assert plc("connect", address) == "urn:inspkg:station"
    until(lambda: plc("read", ["Station.Heartbeat"]) != [0])
    assert plc("read", ["Station.Ready", "Station.ProductId", "Station.Version"]) == [
        True,
        "cap",
        1,
    ]
    assert set(RESULT) < set(plc("browse", "Result"))
    plc("subscribe", "Result.Summary")
    Client(url).inspect(png(200), "part=1")
    until(lambda: "1;NG;1" in plc("notifications"))
    Client(url).inspect(png(10), "part=%EC%BA%A1")
    until(lambda: "2;OK;캡" in plc("notifications"))
    assert plc("read", RESULT) == [2, 1, "캡"]
    before = plc("read", ["Result.ResultId"])
    refused = plc("write", {"Result.Decision": 1, "Changeover.Done": True, "Changeover.Request": 1})
    assert refused == ["BadNotWritable", "BadNotWritable", "BadTypeMismatch"]

    assert change_over(plc, "nut") == [False, True, "cap"]
    assert change_over(plc, "lid") == [True, False, "lid"]
    process.terminate()
    assert process.wait() == 0

    _, url = processes.serve(serve(port))
    plc("connect", address)
    assert plc("read", [*RESULT, "Changeover.Done"]) == [0, 0, "", False]
    for _ in range(2):
        Client(url).inspect(png(10))
    until(lambda: plc("read", RESULT) == [2, 1, ""])
    assert plc("read", ["Result.ResultId"]) != before
    assert "Traceback" not in Path("server.log").read_text()


def test_a_certificate_and_a_user(running, processes, plc, port):
    second_product("--standby")
    Path("password.txt").write_text(f"{PASSWORD}\r\n", "utf-8-sig")
    processes.serve(serve(port, f"{SECURE} --opcua-password-file password.txt"))
    trusted = Path("pki/trusted/certs")
    trusted.mkdir(parents=True)
    (trusted / "opcua.pem").write_text(ssl.DER_cert_to_PEM_cert(Path("opcua.der").read_bytes()))
    login = {"url": f"opc.tcp://127.0.0.1:{port}", "userName": "plc1", "password": PASSWORD}
    for policy in ("Basic256Sha256", "Aes128_Sha256_RsaOaep", "Aes256_Sha256_RsaPss"):
        login["policy"] = policy
        assert plc("connect", login) == "urn:inspkg:station"
    for wrong in ({"policy": "None"}, {"userName": None}, {"password": PASSWORD[::-1]}):
        assert "error" in plc("connect", login | wrong)

    assert change_over(plc, "lid") == [True, False, "lid"]
    assert (active(), "as the user plc1" in says("history")) == ({"lid": 1}, True)
    log = Path("server.log").read_text()
    assert (PASSWORD in log, PASSWORD[::-1] in log, "Traceback" in log) == (False, False, False)


def test_a_port_that_is_taken(running, port):
    with socket.create_server(("127.0.0.1", port)):
        assert "cannot listen" in says(serve(port), code=3)
