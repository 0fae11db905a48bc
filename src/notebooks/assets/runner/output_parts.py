"""Chooses what is compared of a cell's outputs."""

from __future__ import annotations

import base64
import contextlib
import json
import re
import struct
from typing import Any, Iterator, NamedTuple

from documents import Json, Output, read_outputs
from errors import CannotRun
from matching import Rules
from noise import without_random_ids

PICTURES = ("image/png", "image/jpeg")
PDF, SVG = "application/pdf", "image/svg+xml"
PLOTLY = "application/vnd.plotly.v1+json"
WIDGET = "application/vnd.jupyter.widget-view+json"
#: The text that stands in for a figure, such as `<Figure size 640x480 with 1 Axes>`.
STAND_IN = re.compile(r"<[^\n]*>")
#: Plotly's names for the types of its packed arrays, and those of `struct`.
PACKED = {"i1": "b", "u1": "B", "i2": "h", "u2": "H", "i4": "i", "u4": "I", "f4": "f", "f8": "d"}
#: The widgets that only show a text. Those that take input are left out, since a person may have used them.
TEXT_WIDGETS = {"LabelModel": "text/plain", "HTMLModel": "text/html", "HTMLMathModel": "text/html"}
PROGRESS_BARS = ("IntProgressModel", "FloatProgressModel")


class Part(NamedTuple):
    #: Says what it is, as in `display_data text/html`.
    label: str
    text: str
    is_picture: bool


def compared_parts(outputs: list[Output], rules: Rules) -> list[Part]:
    ignored, is_exact = rules["ignoreOutputTypes"], rules["strategy"] == "exact"
    return [
        Part(
            name if output.kind in ("stream", "error") else f"{output.kind} {name}",
            text if is_exact else normalized(name, text),
            name in PICTURES,
        )
        for output in outputs
        for name, text in sorted(output.parts.items())
        if output.kind not in ignored and name not in (PDF, WIDGET, *ignored)
        if is_exact or not says_nothing_more(name, output)
    ]


def says_nothing_more(name: str, output: Output) -> bool:
    """Whether the part is blank, or is another form of a figure that its library's next version writes anew."""
    parts = output.parts
    if output.kind == "stream":
        # A progress bar that has wiped itself leaves spaces.
        return parts[name].isspace()
    if name == "text/plain" and any(each in parts for each in (*PICTURES, SVG, PDF)):
        return bool(STAND_IN.fullmatch(parts[name]))
    if name in PICTURES:
        # SymPy adds a picture of each formula, which it draws with whichever tool is installed.
        return "text/latex" in parts and not STAND_IN.fullmatch(parts.get("text/plain", "<>"))
    if name == SVG:
        return any(each in parts for each in PICTURES)
    return name == "text/html" and PLOTLY in parts


def has_only_pdf(output: Output) -> bool:
    return PDF in output.parts and not any(each in output.parts for each in (*PICTURES, SVG))


def normalized(mime: str, text: str) -> str:
    if mime != PLOTLY:
        return without_random_ids(mime, text)
    with contextlib.suppress(AttributeError, KeyError, TypeError, ValueError, struct.error):
        figure = json.loads(text, object_hook=unpacked)
        # Both come from the library, and change with its version.
        figure.pop("config", None)
        figure.get("layout", {}).pop("template", None)
        return json.dumps(figure, indent=1)
    return text


def unpacked(value: Json) -> Any:
    """Since version 6, Plotly packs an array's numbers, where no tolerance would reach them."""
    if "bdata" not in value:
        return value
    data = base64.b64decode(value["bdata"])
    items: list[Any] = [number for (number,) in struct.iter_unpack(f"<{PACKED[value['dtype']]}", data)]
    for size in map(int, value.get("shape", "").split(",")[:0:-1]):
        items = [items[at : at + size] for at in range(0, len(items), size)]
    return items


def widgets_in(outputs: list[Output]) -> list[str]:
    views = [json.loads(output.parts[WIDGET]) for output in outputs if WIDGET in output.parts]
    return [str(view.get("model_id")) for view in views if isinstance(view, dict)]


def shown_by(widget: Json) -> list[Output]:
    model, state = widget["model_name"], widget["state"]
    if model == "OutputModel":
        return read_outputs(state.get("outputs", []))
    if model == "ImageModel" and widget.get("buffers"):
        mime = f"image/{state.get('format', 'png')}".replace("jpg", "jpeg")
        value = widget["buffers"][0]["data"]
    else:
        mime, value = TEXT_WIDGETS.get(model, ""), state.get("value")
    return read_outputs([{"output_type": "display_data", "data": {mime: value}}]) if mime and value else []


def inside_widgets(outputs: list[Output], widgets: dict[str, Json]) -> list[Output]:
    """What the widgets among these outputs show in the end, such as a label or the plot of an `interact`."""
    seen: set[str] = set()

    def inside(name: str) -> Iterator[Output]:
        if name in seen or name not in widgets:
            return
        seen.add(name)
        own = shown_by(widgets[name])
        yield from own
        names = (str(each).replace("IPY_MODEL_", "") for each in widgets[name]["state"].get("children") or [])
        children = {each: widgets[each]["model_name"] for each in names if each in widgets}
        # The text beside a progress bar, such as tqdm's, is its times and its rate.
        if any(model in PROGRESS_BARS for model in children.values()):
            children = {each: model for each, model in children.items() if model not in TEXT_WIDGETS}
        for child in [*widgets_in(own), *children]:
            yield from inside(child)

    try:
        return [output for name in widgets_in(outputs) for output in inside(name)]
    except (AttributeError, KeyError, TypeError, RecursionError) as error:
        message = f"A widget's saved state is malformed ({type(error).__name__}: {error})."
        raise CannotRun("InvalidNotebook", f"{message} Save the golden notebook again.") from None
