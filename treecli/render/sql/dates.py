"""Read dates and times in SQL. SQLite has no `strptime`, so the text is taken apart by hand."""

import re
from string import ascii_lowercase, digits

from treecli.data.cells import CLOCK, DAY, ISO_DAY
from treecli.data.schema import Column
from treecli.errors import TreecliError
from treecli.render.sql.dialects import Dialect, Shape, Stage, checked, whole
from treecli.render.sql.times import time_stages

_FORMAT = re.compile(
    r"(?P<weekday>%[aA],? )?(?P<day>(?:%[YymdbB][-/., ]*?){2,3})"
    r"(?:(?P<gap>T|,? )(?P<time>%[HI]:%M(?::%S(?:[.,]%f)?)?(?: ?%p)?(?: ?(?:%z|Z))?))?"
)
_MONTHS = "january february march april may june july august september october november december"
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday"
_FIELDS = {"Y": "year", "y": "year", "m": "month", "b": "month", "B": "month", "d": "day"}
_WIDTHS = {"Y": 4, "y": 2, "m": 2, "d": 2}
# What `strptime` takes for each part of a format, in small letters. Every weekday is made Monday.
_SHAPES = {
    "%Y": "####",
    "%y": "##",
    "%m": "##|#",
    "%d": "##|#| #",
    "%b": "[a-z]" * 3,
    "%B": "|".join("[a-z]" * letters for letters in range(3, 10)),
    "%a": "mon",
    "%A": "monday",
    "%H": "##|#",
    "%I": "0[1-9]|1[0-2]|[1-9]",
    "%M": "##",
    "%S": "##",
    "%f": "|".join("#" * places for places in range(1, 7)),
    "%p": "[ap]m",
    "%z": "z|[-+][01]#[0-5]#|[-+][01]#:[0-5]#",
    ".": "[.]",
}


def _shape(date_format: str) -> Shape:
    return [_SHAPES.get(part, part.lower()) for part in re.findall("%.|.", date_format)]


def date_stages(dialect: Dialect, column: Column, name: str, failure: str) -> list[Stage]:
    """From `name`, clean text, to seconds since 1970 in whole steps."""
    time, step = f"{name}_time", int(column.step)
    stages = time_stages(dialect, name, time, failure)
    if column.date_format == CLOCK:
        seconds = f"CASE WHEN {name} <> '' THEN {failure} ELSE ({time} % {DAY} + {DAY}) % {DAY} END"
    else:
        found, as_text = _parsed_format(column), f"CAST({failure} AS TEXT)"
        if found["time"]:
            stages.insert(0, _time_check(dialect, found, name, as_text))
        days = _day_checks(dialect, found, name, as_text)
        days += _day_stages(dialect, found, name, failure)
        stages += [x | {time: time} for x in days]
        seconds = f"CAST({name} AS BIGINT) + {time}"
    # The remainder of a negative number is negative, and dates must round down.
    floor = f"{name} - ({name} % {step} + {step}) % {step}"
    return [*stages, {name: seconds}, {name: floor}]


def _parsed_format(column: Column) -> re.Match[str]:
    found = _FORMAT.fullmatch(column.date_format)
    codes = re.findall("%(.)", found["day"]) if found else []
    joined = _joins(found["day"]) if found else 0
    if (
        not found
        or sorted(_FIELDS[x] for x in codes) not in (["month", "year"], ["day", "month", "year"])
        or codes[:2] == ["Y", "d"]
        or (joined and (joined < len(codes) - 1 or not set(codes) <= set(_WIDTHS)))
        # `strptime` ignores pm after %H, and takes 12 for midnight under %I alone.
        or ("%I" in column.date_format) != ("%p" in column.date_format)
    ):
        raise TreecliError(
            f"SQL cannot read {column.name} exactly, whose dates are written as "
            f"{column.date_format}; use --format python, or train on dates such as 2024-01-31"
        )
    return found


def _joins(day_format: str) -> int:
    """How many fields have the next one straight after them."""
    return len(re.findall("%.(?=%)", day_format))


def _time_check(dialect: Dialect, found: re.Match[str], name: str, failure: str) -> Stage:
    """Under a format that names a time, a cell has such a time, or else an ISO day."""
    gap = ["t"] if found["gap"] == "T" else [found["gap"], "| |  "]
    own = dialect.has_shape(dialect.lower.format(name), ["*[^, ]", *gap, *_shape(found["time"])])
    iso = dialect.has_shape(name, [*_shape(ISO_DAY), "|[T, ]*"])
    return {name: f"CASE {checked(f'{own} OR {iso}', name, failure)} END"}


def _day_checks(dialect: Dialect, found: re.Match[str], name: str, failure: str) -> list[Stage]:
    """Let pass, in small letters, a day in the column's format or as 2024-01-31."""
    day_format = re.sub(" +", " ", (found["weekday"] or "") + found["day"])
    steps = [dialect.lower.format(name)]
    for _ in range(3 if " " in day_format else 0):
        steps[0] = f"replace({steps[0]}, '  ', ' ')"
    if found["weekday"]:
        names = [x if "%A" in day_format else x[:3] for x in _WEEKDAYS.split()]
        after = f"ltrim({name}, '{ascii_lowercase}')"
        is_weekday = (
            f"substr({name}, 1, length({name}) - length({after})) IN ({dialect.texts(names)})"
        )
        steps.append(f"CASE WHEN {is_weekday} THEN '{names[0]}' || {after} ELSE {name} END")
    own = _shape(day_format)
    if _joins(found["day"]):
        # With nothing between the fields, only their full widths say where each ends.
        own = [part.partition("|")[0] for part in own]
    shapes = dict.fromkeys(dialect.has_shape(name, x) for x in (own, _shape(ISO_DAY)))
    steps.append(f"CASE {checked(' OR '.join(shapes), name, failure)} END")
    return [{name: step} for step in steps]


def _day_stages(dialect: Dialect, found: re.Match[str], name: str, failure: str) -> list[Stage]:
    """From a day of the right shape to its first second."""
    codes = re.findall("%(.)", found["day"])
    fields = [_FIELDS[code] for code in codes]
    spaced = f"ltrim({name}, '{ascii_lowercase}')" if found["weekday"] else name
    for mark in "-/.,":
        spaced = f"replace({spaced}, '{mark}', ' ')"
    if _joins(found["day"]):
        day_text = f"ltrim({name}, '{ascii_lowercase}, ')"
        widths = [_WIDTHS[code] for code in codes]
        cuts = (f"substr({day_text}, {1 + sum(widths[:at])}, {x})" for at, x in enumerate(widths))
        parted = " || ' ' || ".join(cuts)
        spaced = f"CASE WHEN {name} LIKE '%-%' THEN {spaced} ELSE {parted} END"

    first, second = f"{name}_first", f"{name}_second"
    space = dialect.position.format(f"{name} || ' '", "' '")
    word, after = f"substr({name}, 1, {space} - 1)", f"ltrim(substr({name}, {space}))"
    is_iso = f"length({first}) = 4 AND ltrim({first}, '{digits}') = '' AND {name} <> ''"
    own = {"day": "'1'"} | dict(zip(fields, (first, second, name), strict=False))
    year, month, day = (f"{name}_{field}" for field in ("year", "month", "day"))
    parts = {
        f"{name}_{field}": f"CASE WHEN {is_iso} THEN {part} ELSE {own[field]} END"
        for field, part in (("year", first), ("month", second), ("day", name))
    }

    years = f"WHEN {year} = '0000' THEN {failure}"
    if "y" in codes:
        years += f" WHEN length({year}) = 2 THEN 1969 + ({whole(year)} + 31) % 100"
    months = whole(month)
    if {"b", "B"} & set(codes):
        names = [x if "B" in codes else x[:3] for x in _MONTHS.split()]
        named = " ".join(f"WHEN '{x}' THEN {at}" for at, x in enumerate(names, 1))
        numbered = checked(f"ltrim({month}, '{digits}') = ''", months, failure)
        months = f"CASE {month} {named} ELSE CASE {numbered} END END"
    seconds = dialect.day_seconds.format(year=year, month=month, day=day, fail=failure)
    return [
        {name: f"trim({spaced})"},
        {first: word, name: after},
        {first: first, second: word, name: after},
        parts,
        {year: f"CASE {years} ELSE {whole(year)} END", month: months, day: whole(day)},
        {name: f"CASE WHEN {year} IS NOT NULL THEN {seconds} END"},
    ]
