"""Finds the separate shapes in a black and white picture."""

from __future__ import annotations

import re
from typing import NamedTuple

from PIL import Image, ImageChops

RUN = re.compile(rb"[^\0]+")


class Box(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int

    @property
    def width(self) -> int:
        return self.right - self.left

    @property
    def height(self) -> int:
        return self.bottom - self.top

    def grown(self, across: int, down: int) -> Box:
        return Box(self.left - across, self.top - down, self.right + across, self.bottom + down)

    def holds(self, other: Box) -> bool:
        return around([self, other]) == self


class Shape(NamedTuple):
    box: Box
    area: int
    #: Its pixels, as boxes that are one pixel high.
    runs: list[Box]


def around(boxes: list[Box]) -> Box:
    lefts, tops, rights, bottoms = zip(*boxes)
    return Box(min(lefts), min(tops), max(rights), max(bottoms))


def shapes_in(mask: Image.Image) -> list[Shape]:
    """The connected components, for which Pillow has no function."""
    pixels, width = mask.tobytes(), mask.width
    runs: list[Box] = []
    parents: list[int] = []

    def root(at: int) -> int:
        while parents[at] != at:
            parents[at] = parents[parents[at]]
            at = parents[at]
        return at

    first = 0
    for y in range(mask.height):
        row = len(runs)
        for match in RUN.finditer(pixels[y * width : (y + 1) * width]):
            left, right = match.span()
            parents.append(len(runs))
            while first < row and runs[first].right < left:
                first += 1
            touched = first
            while touched < row and runs[touched].left <= right:
                parents[root(touched)] = root(len(runs))
                touched += 1
            runs.append(Box(left, y, right, y + 1))
        first = row

    groups: dict[int, list[Box]] = {}
    for at, run in enumerate(runs):
        groups.setdefault(root(at), []).append(run)
    return [Shape(around(group), sum(run.width for run in group), group) for group in groups.values()]


def lines_in(mask: Image.Image, length: int) -> Image.Image:
    """Keeps only the level and the upright lines of at least this length. The mask's border must be blank."""

    def level(image: Image.Image) -> Image.Image:
        kept = bytearray(image.width * image.height)
        for match in re.finditer(rb"\xff{%d,}" % length, image.tobytes()):
            kept[match.start() : match.end()] = match[0]
        return Image.frombytes("L", image.size, bytes(kept))

    turn = Image.Transpose.TRANSPOSE
    return ImageChops.lighter(level(mask), level(mask.transpose(turn)).transpose(turn))


def mask_of(size: tuple[int, int], boxes: list[Box]) -> Image.Image:
    mask = Image.new("L", size)
    for box in boxes:
        mask.paste(255, box)
    return mask


def above(image: Image.Image, level: int) -> Image.Image:
    return image.point([255 * (value > level) for value in range(256)])


def dilated(image: Image.Image, across: int = 1, down: int = 1) -> Image.Image:
    """As ImageFilter.MaxFilter, which takes ten times as long."""
    for x, y in [(1, 0)] * across + [(0, 1)] * down:
        before, after = image.copy(), image.copy()
        before.paste(image, (x, y))
        after.paste(image, (-x, -y))
        image = ImageChops.lighter(image, ImageChops.lighter(before, after))
    return image


def eroded(image: Image.Image, across: int = 1, down: int = 1) -> Image.Image:
    return ImageChops.invert(dilated(ImageChops.invert(image), across, down))


def strongest_band(image: Image.Image) -> Image.Image:
    red, green, blue = image.split()
    return ImageChops.lighter(red, ImageChops.lighter(green, blue))
