"""Starts the command line."""

from inspkg.cli import main


def run() -> None:
    """Run the command that the arguments name."""
    main(prog_name="inspkg")


if __name__ == "__main__":
    run()
