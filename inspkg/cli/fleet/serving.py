"""The commands serve and console."""

import logging
from contextlib import suppress
from pathlib import Path

import click

from inspkg.admin.viewers import new_token
from inspkg.cli import options, output
from inspkg.cli.base import Command, log_with_times
from inspkg.cli.registry import open_workspace
from inspkg.server.app import create_app
from inspkg.web import listening
from inspkg_packager.protocol.network import check_listening

_PORT = options.WholeNumber(0, 65535)
_LOOPBACK = "127.0.0.1"


@click.command(cls=Command)
@click.option("--host", default=_LOOPBACK, show_default=True, help="The address to listen on.")
@click.option(
    "--port",
    type=_PORT,
    default=8443,
    show_default=True,
    help="The port to listen on. 0 means any free port.",
)
@click.option(
    "--cert", type=options.EXISTING_FILE, metavar="PEM", help="The TLS certificate, with its chain."
)
@click.option(
    "--cert-key", type=options.EXISTING_FILE, metavar="PEM", help="The certificate's private key."
)
@click.option("--allow-http", is_flag=True, help="Let other computers connect without TLS.")
def serve(host: str, port: int, cert: Path | None, cert_key: Path | None, allow_http: bool) -> None:
    """Run the server for agents and the console.

    The server needs no signing key. Several servers can share one database.

    \b
    Example:
      inspkg serve --host 0.0.0.0 --cert server.pem --cert-key server-key.pem
    """
    if bool(cert) != bool(cert_key):
        raise click.UsageError("Give --cert and --cert-key together.")
    check_listening(host, has_tls=bool(cert), allow_http=allow_http)

    def ready(url: str) -> None:
        output.result({"url": url, "registry": workspace.id})
        output.say(f"Serving {workspace.address} at {url}", "green")
        if not workspace.snapshot.viewers:
            output.say("The console needs a token. An admin creates one: inspkg viewer add NAME")

    workspace = open_workspace()
    tls = (cert, cert_key) if cert and cert_key else None
    log_with_times(logging.WARNING)
    with suppress(KeyboardInterrupt):
        listening.serve(create_app(workspace), host, port, tls, ready)


@click.command(cls=Command)
@click.option(
    "--port", type=_PORT, default=0, help="The port to listen on. Default: any free port."
)
def console(port: int) -> None:
    """Show the registry in a browser on this computer.

    \b
    Example:
      inspkg console
    """
    token = new_token()

    def ready(url: str) -> None:
        link = f"{url}/sign-in?token={token}"
        output.result({"url": link})
        output.say(f"Open {link}", "green")
        output.say("The link works only on this computer, until you press Ctrl+C.")

    with suppress(KeyboardInterrupt):
        listening.serve(create_app(open_workspace(), token), _LOOPBACK, port, None, ready)
