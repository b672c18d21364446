"""Finds what two sets share. A model looks better than it is on images that it learned from."""

from dataclasses import dataclass

import numpy as np

from inspkg_gates.datasets.samples import Sample, SampleSet
from inspkg_gates.images.pixels import Array
from inspkg_gates.images.resizing import resize_converted
from inspkg_packager.base.text import counted

_SIDE = 32
_STEPS = 256  # a thumbnail keeps fractions of a gray level
_MOST_APART = 8.0  # gray levels, as a root mean square
_NEARER_BY = 0.5
_ROWS_AT_ONCE = 256
_LOT_COLUMNS = ("lot", "batch")


@dataclass(frozen=True)
class Overlap:
    """The images, near-duplicates, parts and lots that two sets share."""

    images: list[tuple[str, str]]  # our name for it, and theirs
    near_duplicates: list[tuple[str, str]]
    parts: list[str]
    lots: list[str]

    def __bool__(self) -> bool:
        return any(vars(self).values())

    def __str__(self) -> str:
        nouns = zip(("image", "near-duplicate", "part", "lot"), vars(self).values(), strict=True)
        return ", ".join(counted(len(shared), noun) for noun, shared in nouns if shared)


def thumbnail(pixels: Array, bits: int) -> bytes:
    """Return a small gray copy of an image, which is used to find near-duplicates."""
    shades = resize_converted(
        pixels, lambda part: part.astype(np.float32), _SIDE, _SIDE, "pillow-box"
    )
    gray: Array = np.mean(list(np.moveaxis(shades, 2, 0)), axis=0) * (255 * _STEPS / (2**bits - 1))
    return gray.round().astype("<u2").tobytes()


def thumbnails_in(joined: bytes) -> list[bytes]:
    """Split joined thumbnails into one for each image."""
    size = 2 * _SIDE**2
    return [joined[start : start + size] for start in range(0, len(joined), size)]


def overlap_of(
    ours: SampleSet, our_thumbs: bytes, theirs: SampleSet, their_thumbs: bytes
) -> Overlap:
    """Return what two sets share."""
    by_hash = {sample.sha256: sample for sample in ours.samples}
    pairs = {*_look_alikes(our_thumbs, their_thumbs)}
    pairs |= {(a, b) for b, a in _look_alikes(their_thumbs, our_thumbs)}
    alike = ((ours.samples[a], theirs.samples[b]) for a, b in sorted(pairs))
    return Overlap(
        images=[(by_hash[s.sha256].image, s.image) for s in theirs.samples if s.sha256 in by_hash],
        near_duplicates=[(a.image, b.image) for a, b in alike if b.sha256 not in by_hash],
        parts=sorted(_parts(ours) & _parts(theirs)),
        lots=sorted(_lots(ours.samples) & _lots(theirs.samples)),
    )


def _look_alikes(our_thumbs: bytes, their_thumbs: bytes) -> list[tuple[int, int]]:
    """Return the positions of our images and their images that seem to be copies.

    Good parts in a fixture all look alike, so no fixed distance separates a copy from another part.
    A copy is much nearer to its original than our other images are. The nearest of our other images
    is skipped, because it may be another copy.
    """
    ours = _rows(our_thumbs)
    theirs = _rows(their_thumbs)
    pairs = []
    for start in range(0, len(theirs), _ROWS_AT_ONCE):
        distances = _distances(theirs[start : start + _ROWS_AT_ONCE], ours)
        nearest = distances.argmin(axis=1)
        apart = distances.min(axis=1)
        close = np.flatnonzero(apart <= _MOST_APART)
        usual = np.sort(_distances(ours[nearest[close]], ours))[:, min(2, len(ours) - 1)]
        copies = close[apart[close] <= _NEARER_BY * usual]
        pairs += [(int(nearest[index]), start + int(index)) for index in copies]
    return pairs


def _rows(thumbnails: bytes) -> Array:
    return np.asarray(np.frombuffer(thumbnails, "<u2").reshape(-1, _SIDE**2) / _STEPS)


def _distances(a: Array, b: Array) -> Array:
    squares = np.einsum("ij,ij->i", a, a)[:, None] + np.einsum("ij,ij->i", b, b) - 2 * a @ b.T
    return np.asarray(np.sqrt(squares.clip(0)) / _SIDE)


def _parts(samples: SampleSet) -> set[str]:
    return {sample.part for sample in samples.samples if sample.part}


def _lots(samples: tuple[Sample, ...]) -> set[str]:
    return {s.groups[column] for s in samples for column in _LOT_COLUMNS if column in s.groups}
