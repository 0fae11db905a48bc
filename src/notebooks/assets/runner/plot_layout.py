"""Finds the panels and the letters of a plot, and lays one plot over another."""

from __future__ import annotations

from PIL import Image, ImageChops

from shapes import Box, above, eroded, lines_in, mask_of, shapes_in, strongest_band

#: How far another font may move a panel among the others, as a share of the picture.
PANEL_SHIFT = 0.05
#: How much it may stretch all of them.
STRETCH = 1.25


def background_of(image: Image.Image) -> tuple[int, ...]:
    return tuple(image.crop((0, 0, 1, 1)).tobytes())


def panels_of(image: Image.Image) -> list[Box]:
    """Each pair of axes and each colour bar. They are found by their straight lines, which no text has."""
    blank = Image.new("RGB", image.size, background_of(image))
    ink = above(strongest_band(ImageChops.difference(image, blank)), 8)
    large = max(30, min(image.size) // 10)
    boxes = [
        box
        for box, area, _ in shapes_in(lines_in(ink, large))
        if min(box.width, box.height) >= large
        or (max(box.width, box.height) >= 2 * large and area >= 0.7 * box.width * box.height)
    ]
    return [box for box in boxes if not any(other != box and other.holds(box) for other in boxes)]


def letters_of(image: Image.Image, panels: list[Box]) -> Image.Image:
    """A mask of the small, thin, dark shapes. In a panel, one that has a colour is taken for data."""
    grey = image.convert("L")
    coloured = above(strongest_band(ImageChops.difference(image, grey.convert("RGB"))), 30)
    inside = mask_of(image.size, panels or [Box(0, 0, *image.size)])
    ink = ImageChops.subtract(ImageChops.invert(above(grey, 160)), ImageChops.darker(coloured, inside))
    thick = eroded(ink, 2, 2)
    return mask_of(
        image.size,
        [
            run
            for box, _, runs in shapes_in(ink)
            if min(box.width, box.height) <= 24 and max(box.width, box.height) <= 60
            if not thick.crop(box).getbbox()
            for run in runs
        ],
    )


def aligned(image: Image.Image, panels: list[Box], size: tuple[int, int], targets: list[Box]) -> Image.Image:
    """Moves and stretches `image` so that its panels lie on `targets`, in a picture of this size."""
    if not panels or not targets:
        panels, targets = [Box(0, 0, *image.size)], [Box(0, 0, *size)]
    columns, rows = (
        knots([box[axis::2] for box in targets], [box[axis::2] for box in panels], size[axis])
        for axis in (0, 1)
    )
    mesh = [
        ((left, top, right, bottom), (x0, y0, x0, y1, x1, y1, x1, y0))
        for (left, x0), (right, x1) in zip(columns, columns[1:])
        for (top, y0), (bottom, y1) in zip(rows, rows[1:])
    ]
    return image.transform(
        size, Image.Transform.MESH, mesh, Image.Resampling.BILINEAR, fillcolor=background_of(image)
    )


def knots(
    targets: list[tuple[int, ...]], sources: list[tuple[int, ...]], length: int
) -> list[tuple[int, float]]:
    """Along one axis, the places of the panels' edges in both pictures."""
    wanted, found = (sorted(edge for edges in side for edge in edges) for side in (targets, sources))
    scale = min(STRETCH, max(1 / STRETCH, (found[-1] - found[0]) / (wanted[-1] - wanted[0])))
    pairs: list[tuple[int, float]] = [(wanted[0], found[0])]
    last = (wanted[-1], found[0] + (wanted[-1] - wanted[0]) * scale)
    for target, source in zip(wanted, found) if len(wanted) == len(found) else []:
        shift = abs(source - found[0] - (target - wanted[0]) * scale)
        if pairs[-1][0] + 8 < target < last[0] - 8 and shift <= PANEL_SHIFT * length:
            pairs.append((target, source))
    ends = [(0, found[0] - wanted[0]), *pairs, last, (length, last[1] + length - last[0])]
    return list(dict(ends).items())
