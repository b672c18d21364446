"""Draws bottle caps from above: good ones, and ones with a scratch, a chip or a stain."""

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

SIZE = 192


def draw_cap(random: np.random.Generator, mark: str | None = None, depth: float = 1) -> Image.Image:
    """`mark` is scratch, chip, stain or dust, and `depth` from 0 to 1 is how plain it is."""
    y, x = np.mgrid[:SIZE, :SIZE] - SIZE / 2 + random.normal(0, 0.15, (2, 1, 1))
    radius, angle = np.hypot(x, y), np.arctan2(y, x)
    ribs = 0.78 + 0.1 * np.cos(48 * angle)
    top = 1 - 0.12 * np.exp(-((radius - 58) ** 2) / 8) - (x + y) / 900
    shade = np.where(radius < 72, top, ribs)[..., None] * (52, 112, 200)
    inside = np.clip(82 - radius, 0, 1)[..., None]
    pixels = inside * shade + (1 - inside) * 28
    if mark:
        cover = depth * _outline(random, mark)[..., None]
        color = {"chip": (28, 28, 28), "stain": (70, 50, 20)}.get(mark, (235, 240, 250))
        pixels = pixels * (1 - cover) + cover * color
    pixels = pixels * random.normal(1, 0.01) + random.normal(0, 3, pixels.shape)
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def _outline(
    random: np.random.Generator, mark: str
) -> np.ndarray[tuple[int, ...], np.dtype[np.float64]]:
    mask = Image.new("L", (SIZE, SIZE))
    pen, turn = ImageDraw.Draw(mask), random.uniform(0, 2 * np.pi)
    heading = np.array([np.cos(turn), np.sin(turn)])
    center = SIZE / 2 + heading * (78 if mark == "chip" else random.uniform(5, 35))
    if mark == "scratch":
        reach = random.permutation(heading) * random.uniform(12, 22)
        pen.line([*(center - reach), *(center + reach)], fill=255, width=2)
    else:
        pen.circle(tuple(center), {"chip": 9, "stain": 7, "dust": 2}[mark], fill=255)
    return np.asarray(mask.filter(ImageFilter.GaussianBlur(0.8)), np.float64) / 255
