"""Draws bottle caps from above: good ones, and ones with a scratch, a chip or a stain."""

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

SIZE = 192  # pixels

_TOP_RADIUS = 72  # The flat top ends here, and the ribbed edge begins.
_CAP_RADIUS = 82
_CAP_COLOR = (52, 112, 200)
_BACKGROUND = 28
_MARK_COLORS = {
    "scratch": (235, 240, 250),
    "dust": (235, 240, 250),
    "chip": (_BACKGROUND, _BACKGROUND, _BACKGROUND),
    "stain": (70, 50, 20),
}
_MARK_RADII = {"chip": 9, "stain": 7, "dust": 2}
_CHIP_DISTANCE = 78  # from the center, so that a chip is on the edge


def draw_cap(random: np.random.Generator, mark: str | None = None, depth: float = 1) -> Image.Image:
    """Draw one cap, with a little noise in its position, brightness and pixels.

    `mark` is scratch, chip, stain or dust. `depth`, from 0 to 1, is how visible the mark is.
    """
    y, x = np.mgrid[:SIZE, :SIZE] - SIZE / 2 + random.normal(0, 0.15, (2, 1, 1))
    radius = np.hypot(x, y)
    angle = np.arctan2(y, x)
    ribs = 0.78 + 0.1 * np.cos(48 * angle)
    top = 1 - 0.12 * np.exp(-((radius - 58) ** 2) / 8) - (x + y) / 900
    shade = np.where(radius < _TOP_RADIUS, top, ribs)[..., None] * _CAP_COLOR
    inside = np.clip(_CAP_RADIUS - radius, 0, 1)[..., None]
    pixels = inside * shade + (1 - inside) * _BACKGROUND
    if mark:
        cover = depth * _outline(random, mark)[..., None]
        pixels = pixels * (1 - cover) + cover * _MARK_COLORS[mark]
    pixels = pixels * random.normal(1, 0.01) + random.normal(0, 3, pixels.shape)
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def _outline(
    random: np.random.Generator, mark: str
) -> np.ndarray[tuple[int, ...], np.dtype[np.float64]]:
    """Return how much a mark at a random place covers each pixel, from 0 to 1."""
    mask = Image.new("L", (SIZE, SIZE))
    pen = ImageDraw.Draw(mask)
    turn = random.uniform(0, 2 * np.pi)
    heading = np.array([np.cos(turn), np.sin(turn)])
    center = SIZE / 2 + heading * (_CHIP_DISTANCE if mark == "chip" else random.uniform(5, 35))
    if mark == "scratch":
        reach = random.permutation(heading) * random.uniform(12, 22)
        pen.line([*(center - reach), *(center + reach)], fill=255, width=2)
    else:
        pen.circle(tuple(center), _MARK_RADII[mark], fill=255)
    return np.asarray(mask.filter(ImageFilter.GaussianBlur(0.8)), np.float64) / 255
