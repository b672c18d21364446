"""Who may call the station service."""

import base64
from pathlib import Path

import pytest

from plant import active, says
from services import write_certificate
from station_service import Client, logged, png, serving_station

TOKEN = "a-token-with-enough-characters"


def test_a_web_page_from_elsewhere_is_refused(service):
    for headers in (
        {"Origin": "http://example.com"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Host": "example.com"},
        {"Host": "127.0.0.1.example.com", "Origin": "http://127.0.0.1.example.com"},
        {"Host": "[::1"},
    ):
        service.call("POST", "/v1/rollback", 403, headers=headers, json={"reason": "because"})
        assert service.inspect(png(10), headers=headers, expect=403)["decision"] == "ERROR"
        service.status(headers=headers, expect=403)
    assert (active(), logged()) == ({"cap": 2}, [])
    for headers in ({"Origin": service.url}, {"Host": "localhost:80"}, {"Host": "[::1]:80"}):
        assert service.status(headers=headers)["ready"]


def test_tls_and_a_token(running):
    write_certificate()
    password = base64.b64encode(f"anyone:{TOKEN}".encode()).decode()
    with serving_station(tls=(Path("tls.pem"), Path("tls.key")), token=TOKEN) as plain:
        service = Client(plain.url, ca_certs="tls.pem")
        for wrong in ("", "Bearer", f"Bearer {TOKEN}x", "Basic !", "Bearer é"):
            service.status(headers={"Authorization": wrong}, expect=401)
        for right in (f"Bearer {TOKEN}", f"Basic {password}"):
            assert service.status(headers={"Authorization": right, "Host": "line-pc"})["ready"]
        service.status(headers={"Connection": "close"}, expect=401)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--host 192.0.2.1", "certificate and a token"),
        ("--host 192.0.2.1 --token-file token", "certificate and a token"),
        ("--host 192.0.2.1 --cert token --cert-key token", "certificate and a token"),
        ("--token-file empty", "at least 20"),
        ("--watch .", "its own files"),
        ("--watch camera --log camera/logs", "its own files"),
    ],
)
def test_unsafe_settings_are_refused_before_it_listens(options, cause):
    Path("token").write_text(TOKEN)
    Path("empty").touch()
    assert cause in says(f"station serve --station station {options}", code=2)
