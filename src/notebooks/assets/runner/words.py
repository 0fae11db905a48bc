"""Tells whether two drawings of text may be the same word, without reading it."""

from __future__ import annotations

from typing import NamedTuple

from PIL import Image, ImageChops, ImageFilter, ImageOps, ImageStat

from shapes import Box, dilated

#: How much longer one word may be in another font, and by how many pixels more.
LONGER, SLACK = 1.3, 1.0
#: A longer text is a sentence, whose letters drift too far for more than its size to be compared.
LONGEST = 4
#: The size at which two words are laid over each other, in pixels for each standard deviation of their ink.
DETAIL = 6


class Spread(NamedTuple):
    """Of the ink along one axis. Unlike its outline, that is exact to a part of a pixel."""

    mean: float
    deviation: float


class Word(NamedTuple):
    ink: Image.Image
    across: Spread
    down: Spread


def word_in(image: Image.Image, letters: Image.Image, box: Box) -> Word | None:
    own = letters.crop(box)
    if not own.getbbox():
        return None
    ink = ImageChops.darker(ImageOps.invert(image.crop(box).convert("L")), dilated(own))
    pixels, width = ink.tobytes(), ink.width
    columns = [sum(pixels[x::width]) for x in range(width)]
    rows = [sum(pixels[y : y + width]) for y in range(0, len(pixels), width)]
    return Word(ink, spread_of(columns), spread_of(rows))


def spread_of(weights: list[int]) -> Spread:
    total = sum(weights)
    mean = sum(at * weight for at, weight in enumerate(weights)) / total
    variance = sum((at - mean) ** 2 * weight for at, weight in enumerate(weights)) / total
    return Spread(mean + 0.5, (variance + 1) ** 0.5)


def unlikeness(a: Word, b: Word) -> float:
    """From 0 for the same drawing to 1."""
    for first, second in ((a.across, b.across), (a.down, b.down)):
        small, large = sorted((first.deviation, second.deviation))
        if large > small * LONGER + SLACK:
            return 1
    thickness = min(a.across.deviation, a.down.deviation)
    width, height = (min(LONGEST, spread.deviation / thickness) * DETAIL for spread in (a.across, a.down))
    left, right = (centred(word, (round(5 * width), round(5 * height))) for word in (a, b))
    apart, one, other = (
        ImageStat.Stat(each).sum2[0] for each in (ImageChops.difference(left, right), left, right)
    )
    # One minus the cosine, which a bolder or lighter stroke does not change.
    return float(1 - (one + other - apart) / (2 * (one * other) ** 0.5 or 1))


def centred(word: Word, size: tuple[int, int]) -> Image.Image:
    (x, width), (y, height) = word.across, word.down
    extent = (x - 2.5 * width, y - 2.5 * height, x + 2.5 * width, y + 2.5 * height)
    whole = (max(size[0], round(5 * width)), max(size[1], round(5 * height)))
    image = word.ink.transform(whole, Image.Transform.EXTENT, extent, Image.Resampling.BILINEAR)
    return image.resize(size, Image.Resampling.BILINEAR).filter(ImageFilter.GaussianBlur(DETAIL / 4))
