import pytest

from plant import SITE, does
from station_service import give_cap_two_views, serving_station


@pytest.fixture
def service(updated):
    """The station runs cap@2 with reject=0.52, and can go back to cap@1 with reject=0.5."""
    with serving_station() as client:
        yield client


@pytest.fixture
def two_views(prepared):
    """The station runs cap@1, whose parts have a top and a side."""
    give_cap_two_views()
    does("export cap")
    does(f"site add {SITE} --dir station")
    does(f"apply cap@1 --site {SITE}")
