"""A folder gives the same set as on Linux, and paths stay within the limit of Windows."""

from pathlib import Path

from plant import SITE, active, ask, does, save_gray, says

LONGEST_PATH = 259


def inspected(paths):
    return [Path(row["image"]).as_posix() for row in ask(f"run --package cap@1 {paths}")]


def test_files_come_in_the_same_order_as_on_linux(exported):
    names = ["B/1.png", "Z.png", "_a.png", "a/1.png", "a.png"]
    for name in names:
        save_gray(f"frames/{name}", 10)
    assert inspected("frames") == [f"frames/{name}" for name in names]
    assert inspected("frames/*.png") == ["frames/Z.png", "frames/_a.png", "frames/a.png"]


def test_a_period_may_reach_beyond_the_years_that_windows_knows(prepared):
    assert ask("history --since 1900-01-01 --until 9999-01-01") == ask("history")


def station_with_path_of(characters):
    folder = Path("s" * (characters - len(str(Path.cwd())) - 1)).absolute()
    does(f"site add {SITE} --dir", folder)
    return folder


def test_a_station_may_have_a_path_of_150_characters(exported):
    station = station_with_path_of(150)
    does(f"apply cap@1 --site {SITE}")
    says("run images --save-frames --station", station, "--log", station / "logs")
    assert max(len(str(path)) for path in Path.cwd().parent.rglob("*")) <= LONGEST_PATH


def test_a_package_whose_paths_would_be_too_long_is_refused(exported):
    station = station_with_path_of(180)
    assert "259" in does(f"apply cap@1 --site {SITE}", code=3)
    assert active(station) == {}
