"""Tells the times that a run has read from its clock from those that are data."""

from __future__ import annotations

import re
from datetime import datetime, timezone
from typing import NamedTuple

MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}"
WEEKDAY = r"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]{0,6},? +)?"
CLOCK = (
    # A log's milliseconds follow a comma, and so does the next field of a CSV row.
    r"\d\d?:\d\d(?::\d\d(?:\.\d+|,\d{3}(?=[ \]:]))?)?(?: ?[AP]M)?"
    r"(?:Z| ?[+-]\d\d:?\d\d\b| (?:UTC|[A-Z]{1,3}T)\b)?"
)
DATE = (
    r"\d{4}[-/]\d\d[-/]\d\d|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d/\d\d/\d\d"
    rf"|{MONTH} +\d\d?,? \d{{4}}|\d\d?[ /-]{MONTH}[ /-]\d{{4}}"
)
DECIMAL = r"\d+(?:\.\d+)?(?:e-\d+)?"
SECONDS_IN = {
    **dict.fromkeys(["ns", "nanosecond"], 1e-9),
    **dict.fromkeys(["us", "\u00b5s", "\u03bcs", "usec", "microsecond"], 1e-6),
    **dict.fromkeys(["ms", "msec", "millisecond"], 1e-3),
    **dict.fromkeys(["s", "sec", "second"], 1),
    **dict.fromkeys(["min", "minute"], 60),
    **dict.fromkeys(["h", "hour"], 3600),
}
UNITS = "|".join(f"{unit}s?" if len(unit) > 2 else unit for unit in SECONDS_IN)
AMOUNT = rf"({DECIMAL}) ?({UNITS}|m(?= ?[\d.]+s))(?![a-z])"
LABEL = (
    r"(?i:elapsed|took|duration|time[ _]taken|(?:elapsed|run|execution|training|fit|wall|cpu|total)[ _]?time)"
    r"""(?: ?\(s\))?["']? ?[:=]? {0,20}"""
)
TIME = re.compile(
    r"(?<![^\W_])(?<!\d[.:])(?:"
    rf"(?P<written>{WEEKDAY}(?:{MONTH} +\d\d? {CLOCK} \d{{4}}|(?:{DATE})(?:(?:[T_]|,? | at ){CLOCK})?))"
    r"|(?P<compact>20\d\d[-_]?[01]\d[-_]?[0-3]\d[-_T][0-2]\d[-_]?[0-5]\d[-_]?[0-5]\d)"
    r"|datetime\.date(?:time)?\((?P<fields>\d{4}(?:, \d{1,6}){2,6})"
    r"|(?P<delta>datetime\.timedelta\((?:seconds=\d+)?(?:, )?(?:microseconds=\d+)?\))"
    rf"|(?P<clock>{CLOCK})"
    r"|(?P<epoch>[12]\d{9}(?:\.\d+|(?:\d{3}){0,3}))"
    rf"|(?P<amounts>{AMOUNT}(?: ?{AMOUNT}){{0,2}})"
    rf"|{LABEL}(?P<seconds>{DECIMAL})(?![.:/-]?\d| ?(?:{UNITS}|m|days?|weeks?|months?|years?)\b)"
    r")(?!\d)"
)
#: Tools whose every figure is a measurement: %time, %timeit, and the times and the rate of a tqdm bar.
TIMINGS = re.compile(
    r"(?:CPU times|Wall time): .*"
    r"|(?<![\w.])\d[\d.]* ?[^\W\d]+(?: \d+\w+)? (?:±|\+-) [\w. ]{1,20} per loop \(.*"
    r"|(?<!\d)\d+ loops?, best of \d+: .* per loop"
    r"|(?<=\[)[\d:]+(?:<[\d:?]+)?, +[\d.?]+ ?\w*/ ?\w+(?=[,\]])"
)
#: %timeit and %time add these lines only on some runs.
REMARKS = re.compile(r"^(?:The slowest run took .*|(?:Compiler time|Compiler |Parser +): [\d.]+ s$)\n?", re.M)
#: The golden copy's duration is from another machine, which may have been much slower.
SLOWER, SLOWEST_SECONDS = 100, 60


class Period(NamedTuple):
    """When the cells ran, in seconds since 1970."""

    start: float
    end: float

    def explains(self, expected: re.Match[str], actual: re.Match[str]) -> bool:
        """Whether two matches of TIME differ only because they are from two runs."""
        if form_of(expected) != form_of(actual):
            return False
        length = self.end - self.start
        before, now = duration_of(expected), duration_of(actual)
        could_measure = now is not None and now <= length
        if could_measure and before is not None and before <= max(SLOWEST_SECONDS, SLOWER * length):
            return True
        try:
            return any(
                start <= self.end and self.start < start + precision
                for start, precision in moments_of(actual, self)
            )
        except (ValueError, OverflowError, OSError):
            return False


def without_timings(text: str) -> str:
    return TIMINGS.sub("[TIMING]", REMARKS.sub("", text))


def form_of(time: re.Match[str]) -> tuple[str | None, str]:
    label = time[0][: time.start("seconds") - time.start()] if time["seconds"] else ""
    return time.lastgroup, label.strip()


def duration_of(time: re.Match[str]) -> float | None:
    """The fewest seconds that would be written so."""
    if time["clock"] and re.fullmatch(r"[\d:.]+", time["clock"]):
        amounts = list(zip(reversed(time["clock"].split(":")), ("s", "min", "h")))[::-1]
    elif time["delta"]:
        amounts = [(number, unit) for unit, number in re.findall(r"(\w+)s=(\d+)", time["delta"])]
    elif time["amounts"]:
        amounts = re.findall(AMOUNT, time["amounts"])
    elif time["seconds"]:
        amounts = [(time["seconds"], "s")]
    else:
        return None
    seconds = rounding = 0.0
    for number, unit in amounts:
        size = SECONDS_IN.get(unit) or SECONDS_IN.get(unit[:-1], 60)
        seconds += float(number) * size
        rounding = 0 if "e" in number else size / 2 * 0.1 ** len(number.partition(".")[2])
    return seconds - rounding


def moments_of(time: re.Match[str], period: Period) -> list[tuple[float, float]]:
    """Each moment that the text may mean, with its precision in seconds. Without a zone it is local or UTC."""
    if time["epoch"]:
        return [(int(time["epoch"][:10]), 1)]
    if time["fields"]:
        fields = time["fields"].split(", ")
        text = f"{'-'.join(fields[:3])} {':'.join(fields[3:6])}"
    elif time["compact"]:
        text = "{}{}-{}-{} {}:{}:{}".format(*re.findall(r"\d\d", time["compact"]))
    else:
        text = time["written"] or time["clock"]
    if not text:
        return []

    # jupyter_client needs it, and in a pod that may have been installed only for this run.
    from dateutil.parser import parse

    text = re.sub(r" [A-Z]{1,3}T\b", "", text).replace("_", " ")
    clock = re.search(r":\d\d?(:\d)?", text)
    precision = (1 if clock[1] else 60) if clock else 24 * 3600
    moments: list[tuple[float, float]] = []
    for zone in (None, timezone.utc):
        for day in {datetime.fromtimestamp(edge, zone).date() for edge in period}:
            midnight = datetime(day.year, day.month, day.day, tzinfo=zone)
            for day_first in {False, not text[:4].isdigit()}:
                moment = parse(text, default=midnight, dayfirst=day_first).replace(microsecond=0)
                moments.append((moment.timestamp(), precision))
    return moments
