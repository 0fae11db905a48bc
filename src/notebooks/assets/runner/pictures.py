"""Finds where two plots show other data, and allows for another version of their library or another font.

bench/notebooks/plots.py counts the errors of both kinds. Run it after a change to one of the limits.
"""

from __future__ import annotations

import base64
import io
import math
from typing import Callable, NamedTuple

from PIL import Image, ImageChops, ImageDraw, ImageFilter, ImageOps

from plot_layout import STRETCH, aligned, background_of, letters_of, panels_of
from shapes import Box, above, dilated, eroded, mask_of, shapes_in, strongest_band
from words import unlikeness, word_in


class Leeway(NamedTuple):
    #: In pixels: the radius of a blur, and how far a colour is then sought in the other picture.
    blur: float
    reach: int
    #: How far a colour may differ, of 255.
    colour: int
    #: The smallest spot that counts.
    area: int


#: One version of a library draws the same data the same way, so even a shift of one pixel counts.
SAME_LIBRARY = Leeway(blur=0, reach=0, colour=6, area=4)
SAME_LAYOUT = Leeway(blur=0.5, reach=1, colour=6, area=4)
#: A new layout moves every line by part of a pixel, and so changes where lines meet or hide each other.
NEW_LAYOUT = Leeway(blur=1.5, reach=2, colour=16, area=8)
#: At an edge, a colour may also differ by this share of the edge's contrast.
EDGE = 0.25
#: How unlike two drawings of a word may be, from 0 to 1. A redrawn word also gets a multiple of what is usual.
IDENTICAL = 0.0002
SAME_WORD = 0.01
REDRAWN_WORD = 0.04
UNUSUAL = 11
OTHER_WORD = 0.25
#: In pixels.
TALLEST_WORD = 32
#: What another font may move along with a word in a panel: a legend's frame and its samples.
BESIDE_WORD = (55, 10)
#: Pictures are compared at a size between these, by their longer side.
SMALLEST, LARGEST = 200, 2000
MOST_PLACES_NAMED = 5


class PictureDifference(NamedTuple):
    #: It follows the words "a picture".
    text: str
    #: Draws where they differ, as a PNG in base64.
    draw: Callable[[], str] | None = None


class Overlay(NamedTuple):
    """Two pictures of one size, with the panels of the second on those of the first."""

    before: Image.Image
    after: Image.Image
    panels: list[Box]
    #: From the golden picture's pixels to these.
    zoom: float
    margin: int
    #: How much they may differ if their font is the same.
    leeway: Leeway


def difference_of(expected: str, actual: str, is_exact: bool = False) -> PictureDifference | None:
    """Takes two PNG or JPEG files in base64."""
    try:
        golden, new = decode(expected), decode(actual)
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError):
        return PictureDifference("with other bytes, of which one cannot be read as a still picture")
    if golden.size == new.size and golden.tobytes() == new.tobytes():
        return None
    if is_exact:
        return PictureDifference("with other pixels")
    shapes = [image.width / image.height for image in (golden, new)]
    if max(shapes) / min(shapes) > STRETCH**2:
        return PictureDifference("of {} by {} pixels, in place of {} by {}".format(*new.size, *golden.size))

    overlay = overlay_of(golden, new)
    regions = changed_regions(overlay)
    if not regions:
        return None
    return PictureDifference(
        f"that differs at {places_of(regions, overlay)}", lambda: marked(overlay, regions)
    )


def decode(text: str) -> Image.Image:
    """As it looks on a white page."""
    image: Image.Image = Image.open(io.BytesIO(base64.b64decode(text)), formats=["PNG", "JPEG"])
    if getattr(image, "is_animated", False):
        raise ValueError("It has several frames.")
    # matplotlib writes its version there.
    software, is_png = image.info.get("Software"), image.format == "PNG"
    if image.mode.startswith("I"):
        # Pillow would cut 16 bits off at 255.
        image = image.convert("I").point(lambda value: value * (1 / 256))
    image = image.convert("RGBA")
    image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
    image.info = {"software": software, "is_png": is_png}
    return image


def overlay_of(golden: Image.Image, new: Image.Image) -> Overlay:
    # Only another resolution changes both sides this much.
    growth = min(new.width / golden.width, new.height / golden.height, key=lambda ratio: abs(ratio - 1))
    growth = 1 if 1 / 1.1 < growth < 1.1 else growth
    longest = max(golden.size)
    zoom = min(LARGEST, max(SMALLEST, longest * min(1, growth))) / longest
    before, after = (
        image.resize((math.ceil(image.width * by), math.ceil(image.height * by)), Image.Resampling.BOX)
        for image, by in ((golden, zoom), (new, zoom / growth))
    )
    # There must be room for whatever the new picture has beside the panels.
    margin = 8 + max(abs(before.width - after.width), abs(before.height - after.height))
    before, after = (ImageOps.expand(image, margin, background_of(image)) for image in (before, after))
    if sum(background_of(before)) < 3 * 128:
        before, after = ImageOps.invert(before), ImageOps.invert(after)
    panels = panels_of(before)
    is_same_library = golden.size == new.size and golden.info == new.info and golden.info["is_png"]
    leeway = SAME_LIBRARY if is_same_library else SAME_LAYOUT
    if before.size != after.size or not is_in_place(letters_of(before, panels), letters_of(after, panels)):
        after, leeway = aligned(after, panels_of(after), before.size, panels), SAME_LAYOUT
    return Overlay(before, after, panels, zoom, margin, leeway)


def changed_regions(overlay: Overlay) -> list[Box]:
    before, after, panels, *_ = overlay
    letters, new_letters = letters_of(before, panels), letters_of(after, panels)
    text = ImageChops.lighter(letters, new_letters)
    labels, in_panels = {}, {}
    for box, _, runs in shapes_in(dilated(text, 5, 2)):
        old, new = word_in(before, letters, box), word_in(after, new_letters, box)
        score = unlikeness(old, new) if old and new else None
        if score is not None and not any(panel.holds(box) for panel in panels):
            labels[box] = score
        elif score is not None and score <= OTHER_WORD and min(box.width, box.height) <= TALLEST_WORD:
            in_panels[box] = score
        else:
            # It may as well be black markers or a dashed curve, so its pixels decide.
            for run in runs:
                text.paste(0, run)
    words = {**labels, **in_panels}

    # Other data leaves some labels as they were. Another font, or another way to draw it, leaves none.
    usual = sorted(labels.values())[len(labels) // 4] if labels else 0
    leeway = overlay.leeway if usual < IDENTICAL else NEW_LAYOUT
    changed = changed_pixels(before, after, leeway)
    if usual < IDENTICAL:
        limit = SAME_WORD
        if leeway != SAME_LIBRARY:
            changed = ImageChops.subtract(changed, dilated(text))
    else:
        for box in words:
            changed.paste(0, box.grown(0, 2) if box in labels else box.grown(*BESIDE_WORD))
        words, limit = labels, min(OTHER_WORD, REDRAWN_WORD + UNUSUAL * usual)
    spots = [box for box, area, _ in shapes_in(changed) if area >= leeway.area]
    spots += [box for box, score in words.items() if score > limit]
    return [shape.box for shape in shapes_in(mask_of(before.size, [box.grown(6, 6) for box in spots]))]


def is_in_place(letters: Image.Image, others: Image.Image) -> bool:
    """Whether most of the text is where it was, so that no other font can have moved the panels."""
    moved = ImageChops.difference(letters, others).histogram()[255]
    return moved <= letters.histogram()[255] / 2


def changed_pixels(before: Image.Image, after: Image.Image, leeway: Leeway) -> Image.Image:
    """Those whose colour the other picture does not have nearby."""

    def range_of(image: Image.Image) -> tuple[Image.Image, Image.Image]:
        return eroded(image, leeway.reach, leeway.reach), dilated(image, leeway.reach, leeway.reach)

    blur = ImageFilter.BoxBlur(leeway.blur)
    excess = Image.new("RGB", before.size)
    for image, other in ((before.filter(blur), after), (after.filter(blur), before)):
        low, high = range_of(other.filter(blur))
        outside = ImageChops.lighter(ImageChops.subtract(low, image), ImageChops.subtract(image, high))
        allowed = ImageChops.difference(*range_of(other)).point(lambda contrast: round(contrast * EDGE))
        excess = ImageChops.lighter(excess, ImageChops.subtract(outside, allowed))
    return above(strongest_band(excess), leeway.colour)


def places_of(regions: list[Box], overlay: Overlay) -> str:
    """In the golden picture's pixels, from its top left corner."""
    largest = sorted(regions, key=lambda box: box.width * box.height, reverse=True)[:MOST_PLACES_NAMED]
    edges = [[max(0, round((edge - overlay.margin) / overlay.zoom)) for edge in box] for box in largest]
    named = "; ".join(f"x {left}-{right}, y {top}-{bottom}" for left, top, right, bottom in edges)
    return named + (f"; and {len(regions) - len(largest)} more" if len(regions) > len(largest) else "")


def marked(overlay: Overlay, regions: list[Box]) -> str:
    """What only the golden picture has is red, what only the new one has is green, and the rest is grey."""
    before, after = overlay.before.convert("L"), overlay.after.convert("L")
    both = Image.merge("RGB", (after, before, ImageChops.darker(before, after)))
    faded = before.point(lambda value: 170 + value // 3).convert("RGB")
    image = Image.composite(both, faded, mask_of(before.size, regions))
    for region in regions:
        ImageDraw.Draw(image).rectangle(region, outline="#d000d0", width=2)
    file = io.BytesIO()
    ImageOps.crop(image, overlay.margin - 4).save(file, "PNG")
    return base64.b64encode(file.getvalue()).decode()
