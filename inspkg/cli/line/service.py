"""The command station serve."""

import logging
import webbrowser
from contextlib import suppress
from pathlib import Path
from typing import TypedDict, Unpack

import click

from inspkg.cli import options, output
from inspkg.cli.base import Command, log_with_times
from inspkg.cli.line.station_option import station_folder
from inspkg.line.inspecting.recorder import log_settings
from inspkg.line.inspecting.spares import SPARE_MB
from inspkg.line.operating.log_days import LOG_FOLDER
from inspkg.line.service.neighbor import running_service
from inspkg.line.service.running import serve_station
from inspkg.line.service.settings import PORT, WAIT_MS, PlcSecurity, PlcSettings, ServiceSettings
from inspkg_packager.protocol.network import LOOPBACK

_MOST_SPARE_MB = 100_000
_LONGEST_WAIT_MS = 600_000
_FILE = click.Path(dir_okay=False, path_type=Path)


class _OpcUaOptions(TypedDict):
    opcua_port: int | None
    opcua_host: str | None
    opcua_cert: Path | None
    opcua_cert_key: Path | None
    opcua_user: str | None
    opcua_password_file: Path | None


@click.command(cls=Command)
@station_folder
@click.option("--name", help="The inspection to use, if the station runs several.")
@options.port(PORT)
@click.option(
    "--watch",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="FOLDER",
    help="Also inspect each image file that appears in this folder.",
)
@click.option("--open", "opens_page", is_flag=True, help="Open the operator's page in a browser.")
@click.option(
    "--wait-ms",
    type=options.WholeNumber(1, _LONGEST_WAIT_MS),
    default=WAIT_MS,
    show_default=True,
    help="Answer `busy` if an inspection cannot start within this time.",
)
@click.option(
    "--spare-mb",
    type=options.WholeNumber(0, _MOST_SPARE_MB),
    default=SPARE_MB,
    show_default=True,
    help="Keep this many megabytes of models loaded for a rollback or a changeover.",
)
@click.option(
    "--log",
    type=options.PATH,
    metavar="DIR",
    help="The folder for the result log. Default: logs, in the station's folder.",
)
@options.saved_frames
@options.listening
@click.option(
    "--token-file",
    type=options.EXISTING_FILE,
    metavar="FILE",
    help="Accept only requests that have the token in this file.",
)
@click.option(
    "--opcua-port",
    type=options.WholeNumber(1, 65535),
    help="Also serve PLCs over OPC UA on this port. The usual port is 4840.",
)
@click.option("--opcua-host", metavar="HOST", help=f"The address for OPC UA. Default: {LOOPBACK}.")
@click.option(
    "--opcua-cert",
    type=_FILE,
    metavar="DER",
    help="The certificate for OPC UA. If it and its key do not exist, both are created.",
)
@click.option("--opcua-cert-key", type=_FILE, metavar="PEM", help="That certificate's private key.")
@click.option("--opcua-user", metavar="NAME", help="The user name that a PLC must give.")
@click.option(
    "--opcua-password-file",
    type=options.EXISTING_FILE,
    metavar="FILE",
    help="The file with that user's password.",
)
def serve(
    folder: Path,
    name: str | None,
    port: int,
    watch: Path | None,
    opens_page: bool,
    wait_ms: int,
    spare_mb: int,
    log: Path | None,
    save_frames: bool,
    ok_share: float | None,
    quota_gb: float | None,
    host: str,
    cert: Path | None,
    cert_key: Path | None,
    token_file: Path | None,
    **opcua: Unpack[_OpcUaOptions],
) -> None:
    """Inspect images for other programs over HTTP, and show the operator's page.

    The service follows each apply, changeover and rollback. It needs no registry or network.
    To let other computers connect, give --host, --cert, --cert-key and --token-file.
    For a PLC on the network, give all --opcua options.

    \b
    Example:
      inspkg station serve --station C:/inspkg/cam1 --watch D:/camera
    """
    logs = log or folder / LOG_FOLDER
    settings = ServiceSettings(
        station=folder.absolute(),
        name=name,
        logs=log_settings(logs, save_frames=save_frames, ok_share=ok_share, quota_gb=quota_gb),
        watch=watch and watch.resolve(),
        host=host,
        port=port,
        tls=options.certificate(cert, cert_key),
        token=_secret_in(token_file) if token_file else None,
        wait_seconds=wait_ms / 1000,
        spare_mb=spare_mb,
        plc=_plc_settings(opcua),
    )

    def ready(url: str) -> None:
        output.result({"url": url})
        output.say(f"The service and the operator's page are at {url}", "green")
        if opens_page:
            webbrowser.open(url)

    if opens_page and (url := running_service(settings)):
        output.note("The service already runs, and keeps the options that it was started with.")
        ready(url)
        return
    log_with_times(logging.INFO)
    with suppress(KeyboardInterrupt):
        serve_station(settings, ready)


def _plc_settings(given: _OpcUaOptions) -> PlcSettings | None:
    if port := given["opcua_port"]:
        host = given["opcua_host"] or LOOPBACK
        return PlcSettings(port=port, host=host, security=_plc_security(given))
    if any(given.values()):
        raise click.UsageError("The options for OPC UA need --opcua-port.")
    return None


def _plc_security(given: _OpcUaOptions) -> PlcSecurity | None:
    certificate = given["opcua_cert"]
    key = given["opcua_cert_key"]
    user = given["opcua_user"]
    password_file = given["opcua_password_file"]
    if certificate and key and user and password_file:
        return PlcSecurity(
            certificate=certificate.absolute(),
            key=key.absolute(),
            user=user,
            password=_secret_in(password_file),
        )
    if certificate or key or user or password_file:
        raise click.UsageError(
            "Give --opcua-cert, --opcua-cert-key, --opcua-user and --opcua-password-file together."
        )
    return None


def _secret_in(file: Path) -> str:
    return file.read_text("utf-8-sig", errors="replace").strip()
