"""The station service as a PLC sees it. tests/clients/ repeats this with another library."""

import asyncio
import math
import socket
import struct
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from asyncua import Client, ua
from asyncua.crypto.security_policies import SecurityPolicyBasic256Sha256
from asyncua.sync import Client as SyncClient
from asyncua.ua import uaerrors

from inspkg.line.service.plc.certificate import load_identity
from inspkg.line.service.plc.handshake import Handshake
from inspkg.line.service.plc.nodes import ChangeoverAnswer, ChangeoverRequest, Station
from inspkg.line.service.settings import PlcSecurity, PlcSettings
from inspkg.line.service.station_service import StationService
from inspkg.line.service.status import Readiness
from inspkg_packager.base.errors import BadInput
from plant import active, does, kinds, process, says, second_product
from services import free_ports, until, write_certificate
from station_service import png, serving_station

PASSWORD = "a-password-with-enough-characters"
ANSWER = ("Changeover.Busy", "Changeover.Done", "Changeover.Failed")
BUSY, DONE, FAILED = [True, False, False], [False, True, False], [False, False, True]
PAGE = Path(__file__).parents[2] / "docs/reference/opc-ua.md"


class Plc:
    def __init__(self, client):
        self.client = client

    def node(self, name):
        return self.client.get_node(f"ns=2;s={name}")

    def read(self, *names):
        return self.client.read_values([self.node(name) for name in names])

    def write(self, **values):
        nodes = [self.node(f"Changeover.{name}") for name in values]
        self.client.write_values(nodes, list(values.values()))

    def change_over(self, **values):
        self.write(Request=False)
        self.write(**values, Request=True)
        until(lambda: self.read(*ANSWER) != BUSY)
        return self.read(*ANSWER)


def run(coroutine):
    """After a browser test, Playwright's event loop occupies this thread."""
    with ThreadPoolExecutor() as pool:
        pool.submit(asyncio.run, coroutine).result()


def security(name="server"):
    return PlcSecurity(
        certificate=Path(f"{name}.der"), key=Path(f"{name}.pem"), user="plc1", password=PASSWORD
    )


@contextmanager
def serving_plcs(**settings):
    (port,) = free_ports(1)
    with serving_station(plc=PlcSettings(port=port, **settings)) as service:
        yield service, f"opc.tcp://127.0.0.1:{port}"


def test_a_plc_follows_the_line_and_changes_over(updated, monkeypatch):
    """One story, because a server needs more than a second to start."""
    second_product("--standby")
    with serving_plcs() as (service, url), SyncClient(url) as client:
        plc = Plc(client)
        check_the_nodes(plc)
        check_the_results(plc, service)
        check_the_changeovers(plc, monkeypatch)
        check_the_limits(plc, url)


def check_the_nodes(plc):
    folders = [plc.node(name) for name in ("Station", "Result", "Changeover")]
    nodes = {node.nodeid.Identifier: node for each in folders for node in each.get_variables()}
    writable = set()
    for name, node in nodes.items():
        assert f"| `{name}` | {node.read_data_type_as_variant_type().name} |" in PAGE.read_text()
        try:
            node.write_value(node.read_data_value())
            writable.add(name.removeprefix("Changeover."))
        except uaerrors.BadNotWritable:
            pass
    assert writable == {"ProductId", "By", "Reason", "Request"}
    with pytest.raises(uaerrors.BadUserAccessDenied):
        folders[0].add_variable(2, "Another", 1)
    with pytest.raises(uaerrors.BadUserAccessDenied):
        plc.client.delete_nodes([nodes["Result.Decision"]])


def check_the_results(plc, service):
    until(lambda: plc.read("Station.Heartbeat")[0] > 1)
    assert plc.read("Station.Ready", "Station.ProductId", "Station.Version") == [True, "cap", 2]
    result = ("Result.Counter", "Result.Decision", "Result.PartId", "Result.Summary")
    assert plc.read(*result) == [0, 0, "", ""]
    service.inspect(png(10), "part=%EC%BA%A1")
    until(lambda: plc.read(*result) == [1, 1, "캡", "1;OK;캡"])
    service.inspect(b"", expect=400)
    until(lambda: plc.read(*result) == [2, 4, "", "2;ERROR;"])
    score, message = plc.read("Result.Score", "Result.Message")
    assert (math.isnan(score), "empty" in message) == (True, True)

    def run_the_line():
        for number in range(3, 101):
            service.inspect(png(200 if number % 2 else 10), f"part={number}")

    line = threading.Thread(target=run_the_line)
    line.start()
    counter = until(lambda: plc.read("Result.Counter")[0] > 2)
    while counter < 100:
        counter, decision, part, _ = plc.read(*result)
        assert (part, decision) == (str(counter), 2 if counter % 2 else 1)
    line.join()


def check_the_changeovers(plc, monkeypatch):
    for product, cause in (("", "is empty"), ("nut", "nut"), (["lid"], "is empty")):
        assert plc.change_over(ProductId=product) == FAILED
        assert cause in plc.read("Changeover.Message")[0]
    assert active() == {"cap": 2}

    may_switch = threading.Event()
    real = StationService.change_over
    monkeypatch.setattr(StationService, "change_over", lambda *a: may_switch.wait(60) and real(*a))
    plc.write(Request=False)
    assert not any(plc.read(*ANSWER))
    for _ in range(3):
        plc.write(Request=True, ProductId="lid \0old", By="김민수", Reason="order 4711")
        assert plc.read(*ANSWER) == BUSY
    may_switch.set()
    state = ("Changeover.Done", "Station.Ready", "Station.ProductId")
    assert until(lambda: (now := plc.read(*state))[0] and now) == [True, True, "lid"]
    plc.write(Request=True)
    assert plc.read(*ANSWER) == DONE
    history = says("history")
    assert ("김민수" in history, "order 4711 (over OPC UA)" in history) == (True, True)
    assert kinds().count("changeover") == 1

    does("changeover cap --station station")
    until(lambda: plc.read(*ANSWER, "Station.ProductId") == [*FAILED, "cap"])
    Path("station/journal").rename("elsewhere")
    until(lambda: plc.read("Station.Ready", "Station.State") == [False, 4])


def check_the_limits(plc, url):
    subscription = plc.client.create_subscription(0, None)
    assert subscription.aio_obj.parameters.RequestedPublishingInterval == 10
    plc.write(Reason="x" * 1000)
    assert plc.read("Changeover.Reason") == ["x" * 254]
    endless_message = b"HELF" + struct.pack("<I", 2**31) + bytes(2**26)
    address = ("127.0.0.1", url.rpartition(":")[2])
    with socket.create_connection(address) as faulty, pytest.raises(ConnectionError):
        faulty.sendall(endless_message)
    run(check_that_a_client_that_does_not_read_is_dropped(url))
    assert plc.read("Station.State") == [4]


async def check_that_a_client_that_does_not_read_is_dropped(url):
    slow = Client(url, timeout=60)
    await slow.connect()
    transport = slow.uaclient.protocol.transport
    transport.pause_reading()
    large = slow.get_node(ua.ObjectIds.OpcUa_BinarySchema)
    asking = asyncio.create_task(slow.read_values([large] * 100))
    await asyncio.sleep(0)
    with transport.get_extra_info("socket").dup() as raw, suppress(ConnectionError):
        raw.settimeout(60)
        while raw.recv(2**20):
            pass
    asking.cancel()
    slow.disconnect_socket()


def test_a_request_waits_for_a_running_one_and_gets_only_its_own_answer():
    handshake = Handshake()

    def ask_for(product):
        handshake.note(ChangeoverRequest(), None)
        handshake.note(ChangeoverRequest(product_id=product, request=True), "plc1")

    async def story():
        ask_for("lid")
        first = await handshake.next_job()
        ask_for("nut")
        ask_for("cap")
        first.has_ended = True
        assert handshake.answer("lid") == ChangeoverAnswer(busy=True)
        second = await handshake.next_job()
        second.has_ended = True
        assert (second.product, second.answers.by) == ("cap", "plc1")
        assert handshake.answer("cap") == ChangeoverAnswer(done=True)
        # A PLC that has restarted finds Request still true.
        handshake.note(ChangeoverRequest(product_id="lid", request=True), None)
        assert handshake.answer("cap").failed

    run(story())


def test_a_count_never_returns_to_zero():
    ready = Readiness(ready=True, state="ready")
    assert [Station.of(ready, count).heartbeat for count in (2**31 - 1, 2**31)] == [2**31 - 1, 1]


def test_only_the_user_gets_in_and_only_with_encryption(running, caplog):
    load_identity(security("client"), "127.0.0.1", "urn:example.org:FreeOpcUa:opcua-asyncio")

    async def client_of(url, user="plc1", password=PASSWORD):
        client = Client(url)
        if user:
            client.set_user(user)
            client.set_password(password)
        await client.set_security(
            SecurityPolicyBasic256Sha256, "client.der", "client.pem", None, "server.der"
        )
        return client

    async def story(url):
        endpoints = await Client(url).connect_and_get_server_endpoints()
        assert {each.SecurityMode for each in endpoints} == {ua.MessageSecurityMode.SignAndEncrypt}
        for login in ({"user": None}, {"user": "admin"}, {"password": PASSWORD + "x"}):
            with pytest.raises((uaerrors.BadUserAccessDenied, uaerrors.BadIdentityTokenRejected)):
                await (await client_of(url, **login)).connect()
        async with await client_of(url) as plc:
            assert await plc.get_node("ns=2;s=Result.Counter").read_value() == 0
            await check_a_plain_channel(url, plc.uaclient.protocol.authentication_token)

    with serving_plcs(security=security()) as (_, url):
        run(story(url))
    assert "password is wrong" in caplog.text
    assert PASSWORD not in caplog.text + repr(security())


async def check_a_plain_channel(url, other_session):
    """It is open to everyone, so it must give no session, not even with the right password."""
    plain = Client(url)
    await plain.connect_sessionless()
    token = ua.UserNameIdentityToken(UserName="plc1", Password=PASSWORD.encode())
    login = ua.ActivateSessionParameters(UserIdentityToken=token)
    plain.uaclient.protocol.authentication_token = other_session
    with pytest.raises(uaerrors.BadSessionIdInvalid):
        await plain.uaclient.activate_session(login)
    with pytest.raises(uaerrors.BadServiceUnsupported):
        await plain.uaclient.register_server(ua.RegisteredServer())
    await plain.uaclient.create_session(ua.CreateSessionParameters())
    with pytest.raises(uaerrors.BadUserAccessDenied):
        await plain.uaclient.activate_session(login)
    with pytest.raises(uaerrors.BadSessionNotActivated):
        await plain.get_node("ns=2;s=Result.Counter").read_value()
    await plain.disconnect_sessionless()


def test_a_certificate_is_made_once_and_never_replaced(monkeypatch):
    monkeypatch.setattr(socket, "gethostname", lambda: "검사-PC")
    made = load_identity(security(), "0.0.0.0", "urn:first")
    again = load_identity(security(), "line-pc", "urn:second")
    assert (again.certificate, again.uri) == (made.certificate, "urn:first")
    write_certificate()
    for certificate, key, cause in (
        ("server.der", "missing.pem", "not a certificate and a PEM key"),
        ("server.der", "tls.key", "not the key of"),
        ("tls.pem", "tls.key", "RSA"),
    ):
        files = PlcSecurity(
            certificate=Path(certificate), key=Path(key), user="a", password=PASSWORD
        )
        with pytest.raises(BadInput, match=cause):
            load_identity(files, "127.0.0.1", "urn:third")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--opcua-port 4840 --opcua-host 192.0.2.1", "certificate and a user"),
        ("--opcua-port 4840 --opcua-user plc1", "together"),
        ("--opcua-host 127.0.0.1", "need --opcua-port"),
        (
            "--opcua-port 4840 --opcua-cert a --opcua-cert-key b --opcua-user plc1 "
            "--opcua-password-file short",
            "at least 20",
        ),
    ],
)
def test_unsafe_settings_are_refused_before_it_listens(options, cause):
    Path("short").write_text("secret")
    assert cause in says(f"station serve --station station {options}", code=2)


def test_without_the_extra_the_message_names_it(running):
    line = "station serve --station station --port 0 --opcua-port 4840"
    done = process(*line.split(), before="import sys; sys.modules['asyncua'] = None")
    assert (done.returncode, '".[opcua]"' in done.stderr) == (3, True)


def test_one_good_view_does_not_pass_a_part(two_views):
    def summary(counter):
        until(lambda: plc.read("Result.Counter") == [counter])
        return plc.read("Result.Decision", "Result.Summary")

    with serving_plcs() as (service, url), SyncClient(url) as client:
        plc = Plc(client)
        service.inspect(png(10), "part=A&view=top")
        assert summary(1) == [5, "1;VIEW-OK;A"]
        service.part({"top": png(10), "side": png(10)}, "part=B")
        assert summary(2) == [1, "2;OK;B"]
        does("revoke cap@1")
        until(lambda: plc.read("Station.Revoked") == [True])
