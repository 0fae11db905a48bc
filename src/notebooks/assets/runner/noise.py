"""Replaces what changes from run to run though the notebook has not changed."""

from __future__ import annotations

import re
import time

from masking import COLOUR

ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
#: A warning names its cell by a file that holds the kernel's process id, or the cell's execution count.
CELL_FILE = re.compile(r"(?<!\S)\S*ipykernel_\d+[/\\]\d+\.py|<ipython-input-\d+-[0-9a-f]+>")

TIMESTAMP = re.compile(
    # A log's milliseconds follow a comma, and so does the next field of a CSV row.
    r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d+|,\d{3}(?=[ \]:]))?(?:Z|[+-]\d\d:?\d\d)?"
    r"|\d\d/\d\d/\d{4} \d\d:\d\d:\d\d"
    r"|(?:Execution time|Duration): \d+(?:\.\d+)? ?m?s\b"
    r"|(?:CPU times|Wall time): .*"
    r"|(?<![\w.])\d+\.\d+s\b"
    # %timeit, and the end of a tqdm progress bar.
    r"|(?<![\w.])[\d.]+ \w+ (?:±|\+-) [\d.]+ \w+ per loop \(.*"
    r"|\[[\d:]+<[\d:?]+, +[\d.?]+ ?\w+/\w+\]"
)
#: Seconds or milliseconds since 1970, for the years 2014 to 2036.
EPOCH = re.compile(r"((?:1[4-9]|20)\d{8})(?:\d{3}|\.\d+)?")
TIME_LABEL = re.compile(
    r"(?:(?:(?i:(?<![a-z])(?:[acm]?time|timestamp|ts|epoch|date|datetime|now))|(?<=[a-z])(?:Time|At)|_at)"
    r"(?:[ _](?:is|ms))?"
    r"|(?i:started|ended|finished|completed|created|updated|modified|generated|\[TIMESTAMP\]) at)"
    r"""["']?\s*[:=]?\s*["']?$"""
)

MARKUP = re.compile(r"<(style|script)\b.*?(?:</\1>|\Z)|<[^<>]*>", re.DOTALL)
ID = re.compile(r"""\bid=["']([^"'<>]*)""")
RANDOM = re.compile(r"[0-9a-f]{5,}(?:-[0-9a-f]{4,})*")
SVG_METADATA = re.compile(r"<metadata>.*?(?:</metadata>|\Z)", re.DOTALL)


def without_process_details(text: str) -> str:
    text = ADDRESS.sub(" at [ADDRESS]", COLOUR.sub("", text))
    return CELL_FILE.sub("[CELL]", text) if "ipy" in text else text


def are_times(expected: str, actual: str, text_before: str, run_start: float) -> bool:
    """A bare number could as well be a sum of money, so it needs a label, or to be the time of this run."""
    moment = EPOCH.fullmatch(actual)
    if not moment or not EPOCH.fullmatch(expected):
        return False
    return int(run_start) <= int(moment[1]) <= time.time() or bool(TIME_LABEL.search(text_before[-40:]))


def without_random_ids(mime: str, text: str) -> str:
    """Numbers the random ids in an SVG or a piece of HTML, and each reference to them. Visible text stays."""
    if mime not in ("image/svg+xml", "text/html"):
        return text
    text = SVG_METADATA.sub("", text)
    names: dict[str, str] = {}
    for part in (part for name in ID.findall(text) for part in RANDOM.findall(name)):
        names.setdefault(part, f"[ID{len(names)}]")
    return MARKUP.sub(lambda tag: RANDOM.sub(lambda part: names.get(part[0], part[0]), tag[0]), text)
