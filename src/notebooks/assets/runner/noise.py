"""Replaces what changes from run to run though the notebook has not changed."""

from __future__ import annotations

import os
import re

from masking import COLOUR

#: Each form that names something of one process, or of one version of matplotlib, and what stands for it.
PROCESS_DETAILS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r" at 0x[0-9a-fA-F]+", " at [ADDRESS]"),
        (r"(Mock (?:[^<>\n]{0,200} )?id=')\d+", r"\1[ADDRESS]"),
        # A warning names its cell by a file that holds the kernel's process id, or by its execution count.
        (r"(?<!\S)\S*ipykernel_\d+[/\\]\d+\.py|<ipython-input-\d+-[0-9a-f]+>", "[CELL]"),
        # A UUID of version 3 or 5 is a hash of data. Without hyphens, only version 4 stands out from a hash.
        (r"(?i)(?<![0-9a-f])[0-9a-f]{8}-[0-9a-f]{4}-(?![35])(?:[0-9a-f]{4}-){2}[0-9a-f]{12}", "[UUID]"),
        (r"(?<![0-9a-f])[0-9a-f]{12}4[0-9a-f]{3}[89ab][0-9a-f]{15}(?![0-9a-f])", "[UUID]"),
        # IPython draws it at random if a display is to be updated and has no name.
        (r"(?<=display_id=)[0-9a-f]{32}\b", "[UUID]"),
        # %%writefile finds the file that the last run wrote.
        (r"\AOverwriting (?=.*\n?\Z)", "Writing "),
        # A tqdm bar gets the room that its times leave.
        (r"%\|[ #\d\u2588-\u258f]*\|", "%|[BAR]|"),
        (r"<Axes(?:Subplot|3DSubplot|3D)?: ?", "<Axes: "),
        # One coordinate of an axis's label is in pixels, and follows the font.
        (r"Text\((?:0\.5, ?-?[\d.]+|-?[\d.]+, ?0\.5), ?(?=['\"])", "Text("),
    ]
]

STRING = r""""[^"\n]*"|'[^'\n]*'"""
#: Python orders a set of strings anew in each process.
SET = re.compile(rf"\{{(?:{STRING})(?:,\s+(?:{STRING}))+\}}")

TEMPORARY_FOLDERS = [
    r"(?:/private)?/var/folders/[\w+-]+/[\w+-]+/T",
    r"[A-Z]:\\+Users\\+[^\\\n]+\\+AppData\\+Local\\+Temp",
    r"(?:/private|/var)?/tmp",
]
if os.environ.get("TMPDIR", "").strip("/"):
    TEMPORARY_FOLDERS.insert(0, re.escape(os.environ["TMPDIR"].rstrip("/")))
TEMPORARY_PATH = re.compile(rf"(?<![\w.])(?:{'|'.join(TEMPORARY_FOLDERS)})[/\\]+([\w.-]+)")
#: As Python, mktemp, R and Julia make them.
TEMPORARY_NAME = re.compile(r"^(?:tmp[a-z0-9_]{8}|tmp\.\w{10}|Rtmp\w{6}|jl_\w{6,10})")

MARKUP = re.compile(r"<(style|script)\b.*?(?:</\1>|\Z)|<[^<>]*>", re.DOTALL)
ID = re.compile(r"""\bid=["']([^"'<>]*)""")
RANDOM = re.compile(r"[0-9a-f]{5,}(?:-[0-9a-f]{4,})*")
SVG_METADATA = re.compile(r"<metadata>.*?(?:</metadata>|\Z)", re.DOTALL)


def without_process_details(text: str) -> str:
    text = COLOUR.sub("", text)
    for pattern, replacement in PROCESS_DETAILS:
        text = pattern.sub(replacement, text)
    return SET.sub(lambda found: f"{{{', '.join(sorted(re.findall(STRING, found[0])))}}}", text)


def are_temporary(expected: re.Match[str], actual: re.Match[str]) -> bool:
    """Whether two matches of TEMPORARY_PATH differ only in their random part. A chosen name is data."""
    a, b = (TEMPORARY_NAME.sub("", path[1]) for path in (expected, actual))
    changed = [at for at, (left, right) in enumerate(zip(a, b)) if left != right]
    # After a prefix of the user's, Python puts eight random characters, and a few may be the same by chance.
    return a == b or (len(a) == len(b) and len(changed) >= 4 and 6 <= changed[-1] - changed[0] + 1 <= 8)


def without_random_ids(mime: str, text: str) -> str:
    """Numbers the random ids in an SVG or a piece of HTML, and each reference to them. Visible text stays."""
    if mime not in ("image/svg+xml", "text/html"):
        return text
    text = SVG_METADATA.sub("", text)
    names: dict[str, str] = {}
    for part in (part for name in ID.findall(text) for part in RANDOM.findall(name)):
        names.setdefault(part, f"[ID{len(names)}]")
    return MARKUP.sub(lambda tag: RANDOM.sub(lambda part: names.get(part[0], part[0]), tag[0]), text)
