"""Draws the first figure of each of matplotlib's examples, as a notebook would, and again with other data.

Usage: python draw_plots.py FOLDER VARIANT[,VARIANT...] EXAMPLE...    See plots.py, which runs it.
"""

import contextlib
import os
import runpy
import sys
import warnings
from pathlib import Path

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
from matplotlib.collections import PathCollection, QuadMesh
from matplotlib.container import BarContainer


def first_series(axes):
    """The values of the first curve, bars, points or image, how to set them, and the span that shows them."""
    span = np.ptp(axes.get_ylim())
    for bars in axes.containers:
        if isinstance(bars, BarContainer) and len(bars) > 1:
            side = "height" if bars.orientation == "vertical" else "width"
            values = [plt.getp(bar, side) for bar in bars]
            span = span if side == "height" else np.ptp(axes.get_xlim())
            return values, lambda new, b=bars, s=side: [x.set(**{s: v}) for x, v in zip(b, new)], span
    for artist in [*axes.images, *axes.collections]:
        if artist in axes.images or isinstance(artist, QuadMesh):
            return artist.get_array(), artist.set_array, np.ptp(artist.get_clim()) * 3
        if isinstance(artist, PathCollection):
            x, y = artist.get_offsets().T
            return y, lambda new, a=artist, x=x: a.set_offsets(np.c_[x, new]), span
    line = axes.lines[0]
    return line.get_ydata(orig=False), line.set_ydata, span


@contextlib.contextmanager
def changed(axes, variant):
    if variant == "scaled":
        # Data that is ten times as large gives the same drawing, with other numbers on its axis.
        if not axes.axison or not any(label.get_text() for label in axes.get_yticklabels()):
            raise ValueError("The axis has no numbers.")
        formatter = axes.yaxis.get_major_formatter()
        if not isinstance(formatter, matplotlib.ticker.ScalarFormatter):
            raise ValueError("The axis is not linear.")
        axes.yaxis.set_major_formatter(lambda value, _: formatter.fix_minus(f"{value * 10:g}"))
        yield
        axes.yaxis.set_major_formatter(formatter)
    elif variant in ("reversed", "nudged"):
        values, assign, span = first_series(axes)
        new = np.ma.array(values, dtype=float, copy=True)
        if variant == "reversed":
            new = new[::-1]
        else:
            part = tuple(slice(size // 2, size // 2 + max(1, size // 20)) for size in new.shape[:2])
            new[part] += span / 10 * (1 if new[part].mean() < new.mean() else -1)
        assign(new)
        yield
        assign(values)
    else:
        yield


def draw(example, folder, variants):
    matplotlib.rcdefaults()
    if "font" in variants:
        plt.rcParams["font.sans-serif"] = ["Liberation Sans"]
    np.random.seed(0)
    runpy.run_path(str(example), run_name="__main__")
    figure = plt.figure(plt.get_fignums()[0])
    for variant in variants:
        with contextlib.suppress(IndexError, TypeError, ValueError), changed(figure.axes[0], variant):
            name = f"{example.parent.name}-{example.stem}.{variant}.png"
            figure.savefig(folder / name, bbox_inches="tight", dpi="figure")


matplotlib.use("agg")
warnings.simplefilter("ignore")
folder, variants, *examples = sys.argv[1:]
matplotlib.font_manager.findfont("Liberation Sans", fallback_to_default=False)
os.chdir(folder)
for example in examples:
    # Some examples need another library, or no longer run under the new version.
    with contextlib.suppress(Exception), contextlib.redirect_stdout(None):
        draw(Path(example), Path(folder), variants.split(","))
    plt.close("all")
