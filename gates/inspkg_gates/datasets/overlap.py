"""Finds what two sets share. A model looks better than it is on images that it learned from."""

from collections.abc import Iterator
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
_ROWS_AT_ONCE = 512
_QUICK_SAMPLE = 256  # images that are compared first, which rules out most pairs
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
    pairs = _look_alikes(our_thumbs, their_thumbs)
    alike = ((ours.samples[a], theirs.samples[b]) for a, b in sorted(pairs))
    return Overlap(
        images=[(by_hash[s.sha256].image, s.image) for s in theirs.samples if s.sha256 in by_hash],
        near_duplicates=[(a.image, b.image) for a, b in alike if b.sha256 not in by_hash],
        parts=sorted(_parts(ours) & _parts(theirs)),
        lots=sorted(_lots(ours.samples) & _lots(theirs.samples)),
    )


def _look_alikes(our_thumbs: bytes, their_thumbs: bytes) -> set[tuple[int, int]]:
    """Return the positions of our images and their images that seem to be copies."""
    ours = _rows(our_thumbs)
    theirs = _rows(their_thumbs)
    if not (len(ours) and len(theirs)):
        return set()
    center = ours.mean(axis=0)  # Small numbers keep the distances precise in float32.
    ours -= center
    theirs -= center
    our_nearest, their_nearest = _nearest(ours, theirs)
    pairs = set(_copies(ours, theirs, our_nearest))
    return pairs | {(a, b) for b, a in _copies(theirs, ours, their_nearest)}


def _nearest(ours: Array, theirs: Array) -> tuple[Array, Array]:
    """Return the nearest of our images for each of theirs, and of their images for each of ours."""
    for_theirs = []
    for_ours = np.zeros(len(ours), int)
    least = np.full(len(ours), np.inf)
    for start, squares in _squared_distances(theirs, ours):
        for_theirs.append(squares.argmin(axis=1))
        in_rows = squares.min(axis=0)
        nearer = np.flatnonzero(in_rows < least)
        least[nearer] = in_rows[nearer]
        for_ours[nearer] = start + squares[:, nearer].argmin(axis=0)
    return np.concatenate(for_theirs), for_ours


def _copies(originals: Array, others: Array, nearest: Array) -> Iterator[tuple[int, int]]:
    """Yield each original with another image that is a copy of it.

    Good parts in a fixture all look alike, so no fixed distance separates a copy from another part.
    A copy is much nearer to its original than the other originals are. The nearest of those is
    skipped, because it may be another copy.
    """
    apart = np.linalg.norm(others - originals[nearest], axis=1) / _SIDE
    left = np.flatnonzero(apart <= _MOST_APART)
    # A sample of the originals can only make the usual distance seem larger than it is.
    step = len(originals) // _QUICK_SAMPLE
    for compared in (originals[::step], originals) if step > 1 else (originals,):
        left = left[apart[left] <= _NEARER_BY * _third_distance(originals[nearest[left]], compared)]
    return zip(nearest[left].tolist(), left.tolist(), strict=True)


def _third_distance(images: Array, among: Array) -> Array:
    """Return the distance of each image to its third nearest, which may be the image itself."""
    rank = min(2, len(among) - 1)
    third = np.zeros(len(images))
    for start, squares in _squared_distances(images, among):
        squares.partition(rank)
        third[start : start + len(squares)] = squares[:, rank]
    return np.asarray(np.sqrt(third.clip(0)) / _SIDE)


def _squared_distances(a: Array, b: Array) -> Iterator[tuple[int, Array]]:
    """Yield the distances from some rows of `a` to all of `b`, with the number of the first row."""
    b_squares = np.einsum("ij,ij->i", b, b)
    for start in range(0, len(a), _ROWS_AT_ONCE):
        rows = a[start : start + _ROWS_AT_ONCE]
        squares = (-2 * rows) @ b.T
        squares += b_squares
        squares += np.einsum("ij,ij->i", rows, rows)[:, None]
        yield start, squares


def _rows(thumbnails: bytes) -> Array:
    shades = np.frombuffer(thumbnails, "<u2").reshape(-1, _SIDE**2).astype(np.float32)
    return np.asarray(shades / _STEPS)


def _parts(samples: SampleSet) -> set[str]:
    return {sample.part for sample in samples.samples if sample.part}


def _lots(samples: tuple[Sample, ...]) -> set[str]:
    return {s.groups[column] for s in samples for column in _LOT_COLUMNS if column in s.groups}
