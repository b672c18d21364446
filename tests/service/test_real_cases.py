"""Real models and factory images, over HTTP and from a watched folder."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from plant import REJECT, SITE, does, start_case
from services import until
from station_service import logged, serving_station

pytestmark = pytest.mark.slow


def as_raw_pixels(path):
    """Return the body and the query that a camera program would send."""
    image = Image.open(path)
    pixels = np.asarray(image) if image.mode == "L" else np.asarray(image.convert("RGB"))[..., ::-1]
    layout = "mono8" if image.mode == "L" else "bgr8"
    return pixels.tobytes(), f"width={image.width}&height={image.height}&pixels={layout}"


@pytest.mark.parametrize("name", REJECT)
def test_each_way_gives_the_training_tools_decisions(registry, data, name):
    case, golden = start_case(data, name)
    does(f"export {name}")
    does(f"site add {SITE} --dir station")
    does(f"apply {name}@1 --site {SITE}")
    expected = {Path(row["image"]).name: row["decision"] for row in golden}
    camera = Path("camera").absolute()
    camera.mkdir()
    with serving_station(watch=camera) as service:
        for row in golden:
            shutil.copy(case / row["image"], camera)
        until(lambda: len(logged()) >= len(expected), seconds=300)
        watched = {Path(row["image"]).name: row["decision"] for row in logged()}
        assert (watched, len(logged())) == (expected, len(golden))
        for row in golden:
            path = case / row["image"]
            for answer in service.inspect(path.read_bytes()), service.inspect(*as_raw_pixels(path)):
                assert answer["decision"] == row["decision"]
                assert answer["score"] == pytest.approx(float(row["score"]), abs=1e-4)
