"""Starts the command line."""

import gc


def run() -> None:
    # Collecting while libraries load, and again at exit, is a tenth of a quick command's time.
    gc.set_threshold(100_000)
    from inspkg.cli import main

    try:
        main(prog_name="inspkg")
    finally:
        gc.freeze()


if __name__ == "__main__":
    run()
