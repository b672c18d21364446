"""The program that self_test_process.py starts. It self-tests a package and writes the verdict."""

import sys
from pathlib import Path

from inspkg.line.agent.self_test_process import SelfTestVerdict, unpack_folder
from inspkg_gates.engine.self_test import self_test
from inspkg_packager.base import disk
from inspkg_packager.base.documents import encode
from inspkg_packager.base.errors import InspkgError
from inspkg_packager.package.verification import verify_file
from inspkg_packager.station.folder import Station


def _verify_and_test(station_folder: Path, file: Path) -> SelfTestVerdict:
    folder = unpack_folder(file)
    try:
        disk.remove_folder(folder)
        station = Station(station_folder)
        package = verify_file(file, station.roster.exporter_key, folder)
        provider = station.state.provider
        tested_on = self_test(package.for_site(station.state.site), folder, provider)
    except InspkgError as error:
        return SelfTestVerdict(cause=str(error))
    except OSError as error:
        cause = f"The self-test could not be run: {error}."
        return SelfTestVerdict(cause=cause, worth_retrying=True)
    return SelfTestVerdict(sha256=package.release.sha256, provider=provider, tested_on=tested_on)


if __name__ == "__main__":
    station_folder, file, answer = map(Path, sys.argv[1:])
    answer.write_bytes(encode(_verify_and_test(station_folder, file)))
