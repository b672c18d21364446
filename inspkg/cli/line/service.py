"""The command station serve."""

import logging
import webbrowser
from contextlib import suppress
from pathlib import Path

import click

from inspkg.cli import options, output
from inspkg.cli.base import Command, log_with_times
from inspkg.cli.line.station_option import station_folder
from inspkg.line.inspecting.recorder import log_settings
from inspkg.line.operating.log_days import LOG_FOLDER
from inspkg.line.service.neighbor import running_service
from inspkg.line.service.running import serve_station
from inspkg.line.service.settings import PORT, WAIT_MS, ServiceSettings

_LONGEST_WAIT_MS = 600_000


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
def serve(
    folder: Path,
    name: str | None,
    port: int,
    watch: Path | None,
    opens_page: bool,
    wait_ms: int,
    log: Path | None,
    save_frames: bool,
    ok_share: float | None,
    quota_gb: float | None,
    host: str,
    cert: Path | None,
    cert_key: Path | None,
    token_file: Path | None,
) -> None:
    """Inspect images for other programs over HTTP, and show the operator's page.

    The service follows each apply, changeover and rollback. It needs no registry or network.
    To let other computers connect, give --host, --cert, --cert-key and --token-file.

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
        token=token_file.read_text("utf-8-sig", errors="replace").strip() if token_file else None,
        wait_seconds=wait_ms / 1000,
    )

    def ready(url: str) -> None:
        output.result({"url": url})
        output.say(f"The service and the operator's page are at {url}", "green")
        if opens_page:
            webbrowser.open(url)

    if opens_page and (url := running_service(settings)):
        ready(url)
        return
    log_with_times(logging.INFO)
    with suppress(KeyboardInterrupt):
        serve_station(settings, ready)
