"""How an agent reaches its server: through a proxy, and with a plant's own certificates."""

import os
import shutil
import socket
import ssl
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from agents import add_agent, agent, folder_of, serving
from inspkg.line.agent.proxy import proxy_for
from inspkg_packager.base.errors import BadInput
from plant import SITE, active, does, fails_with
from proxy import LoopbackProxy
from services import free_ports, write_certificate

NAME = "inspkg.plant.test"
PASSWORD = "s3cret/@비밀"
NEW_KEY = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"

pytestmark = pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not installed")


@pytest.fixture(autouse=True)
def own_network(monkeypatch):
    """There is no proxy of the developer, and every name means loopback."""
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    look_up = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda _, *rest: look_up("127.0.0.1", *rest))


def openssl(line):
    subprocess.run(["openssl", *line.split()], check=True, capture_output=True)


def issue(name, issuer="ca", extension=f"subjectAltName=DNS:{NAME}"):
    Path("extension").write_text(extension)
    openssl(f"req {NEW_KEY} -subj /CN={name} -keyout {name}.key -out request")
    signer = f"-CA {issuer}.pem -CAkey {issuer}.key -set_serial 2 -days 1"
    openssl(f"x509 -req -in request {signer} -extfile extension -out {name}.pem")
    return Path(f"{name}.pem"), Path(f"{name}.key")


@pytest.fixture
def plain(server):
    """The site has an agent, and ca.pem is an authority from plain `openssl req -x509`."""
    add_agent(server, SITE)
    openssl(f"req -x509 {NEW_KEY} -subj /CN=Plant -keyout ca.key -out ca.pem")
    return named(server)


def named(url):
    return url.replace("127.0.0.1", NAME)


def refusal(error_type, url, options="--ca ca.pem --allow-http"):
    line = f"agent --station {folder_of(SITE)} --server {url} --once {options}"
    return fails_with(error_type, line, code=3)


def test_an_agent_works_through_a_proxy_and_names_its_failures(plain, monkeypatch):
    does(f"apply cap@1 --site {SITE} --wait 0")
    (closed,) = free_ports(1)
    with serving(issue("server")) as secure, closing(LoopbackProxy(f"line:{PASSWORD}")) as proxy:
        for variable, url in (("HTTPS_PROXY", named(secure)), ("HTTP_PROXY", plain)):
            for place, cause in ((proxy.place, "407"), (f"127.0.0.1:{closed}", "refused")):
                monkeypatch.setenv(variable, f"http://line:wrong-s3cret@{place}")
                shown = refusal("ProxyFailed", url)
                assert all(part in shown for part in (place, cause, variable))
                assert "s3cret" not in shown
            monkeypatch.setenv(variable, f"line:{PASSWORD.replace('/', '%2F')}@{proxy.place}")
            assert "502" in refusal("ProxyFailed", f"{url.rpartition(':')[0]}:{closed}")
            assert "s3cret" not in agent(url, SITE, "--ca ca.pem --allow-http")
        assert active(folder_of(SITE)) == {"cap": 1}
        assert set(proxy.methods) == {"CONNECT", "POST"}
        assert proxy.place in refusal("NoSecureConnection", named(secure), options="")

        proxy.methods.clear()
        monkeypatch.setenv("NO_PROXY", ".plant.test")
        agent(named(secure), SITE, "--ca ca.pem")
        assert proxy.methods == []


@pytest.mark.parametrize(
    ("no_proxy", "host", "is_direct"),
    [
        ("", NAME, False),
        ("localhost;10.*", "10.1.2.3", True),
        ("", "localhost", True),
        ("*", NAME, True),
        ("other.test, PLANT.test", NAME, True),
        ("*.plant.test", NAME, True),
        ("ant.test,", NAME, False),
        (f"{NAME}:8443", NAME, True),
        (f"{NAME}:443", NAME, False),
        ("192.0.2.0/24", "192.0.2.1", True),
        ("192.0.2.0/24,::1", "198.51.100.1", False),
        ("2001:db8::/32", "[2001:db8::1]", True),
    ],
)
def test_no_proxy(no_proxy, host, is_direct, monkeypatch):
    monkeypatch.setenv("https_proxy", "proxy.plant.test:3128")
    monkeypatch.setenv("no_proxy", no_proxy)
    assert (proxy_for(f"https://{host}:8443") is None) == is_direct


@pytest.mark.parametrize(
    "setting", ["socks5://me:s3cret@proxy", "http://me:s3cret", "me:s3cret@proxy:99999"]
)
def test_a_wrong_proxy_setting_is_refused_and_not_shown(setting, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", setting)
    with pytest.raises(BadInput, match="HTTPS_PROXY") as refused:
        proxy_for(f"https://{NAME}")
    assert "s3cret" not in str(refused.value)


def test_a_plants_own_authority_is_trusted_and_each_refusal_has_its_own_cause(plain, monkeypatch):
    def as_in_python_3_13(create=ssl.create_default_context, **options):
        context = create(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(ssl, "create_default_context", as_in_python_3_13)
    issue("issuer", extension="basicConstraints=CA:TRUE")
    certificate, key = issue("server", issuer="issuer")
    certificate.write_text(certificate.read_text() + Path("issuer.pem").read_text())
    with serving((certificate, key)) as secure:
        for trusted in ("ca.pem", "issuer.pem"):
            agent(named(secure), SITE, f"--ca {trusted}")
        unknown_issuer = refusal("NoSecureConnection", named(secure), options="")
        wrong_name = refusal("NoSecureConnection", secure)
    write_certificate(days_left=-1)
    with serving((Path("tls.pem"), Path("tls.key"))) as secure:
        expired = refusal("NoSecureConnection", secure, "--ca tls.pem")
    no_tls = refusal("NoSecureConnection", plain.replace("http:", "https:"))

    refusals = [unknown_issuer, wrong_name, expired, no_tls]
    for advice, expected in zip(
        ("--ca", "alternative name", "clock", "port"), refusals, strict=True
    ):
        assert [each for each in refusals if advice in each] == [expected]
