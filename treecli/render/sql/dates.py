"""Read dates and times in SQL. SQLite has no `strptime`, so the text is taken apart by hand."""

import re
from string import ascii_lowercase, digits

from treecli.data.cells import CLOCK, DAY
from treecli.data.schema import Column
from treecli.errors import TreecliError
from treecli.render.sql.dialects import Dialect, Stage

_FORMAT = re.compile(
    r"(?P<weekday>%[aA],? )?(?P<day>(?:%[YymdbB][-/., ]*?){2,3})"
    r"(?:(?:T|,? )%[HI]:%M(?::%S(?:[.,]%f)?)?(?: ?%p)?(?: ?(?:%z|Z))?)?"
)
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec"
_FIELDS = {"Y": "year", "y": "year", "m": "month", "b": "month", "B": "month", "d": "day"}
_WIDTHS = {"Y": 4, "y": 2, "m": 2, "d": 2}


def _whole(text: str) -> str:
    """Digits as a number; no digits are 0."""
    return f"CAST('0' || {text} AS INTEGER)"


def date_stages(dialect: Dialect, column: Column, name: str, failure: str) -> list[Stage]:
    """From `name`, clean text in small letters, to seconds since 1970 in whole steps."""
    time, step = f"{name}_time", int(column.step)
    stages = _time_stages(dialect, name, time)
    if column.date_format == CLOCK:
        seconds = f"CASE WHEN {name} <> '' THEN {failure} ELSE ({time} + {DAY}) % {DAY} END"
    else:
        stages += [x | {time: time} for x in _day_stages(dialect, column, name, failure)]
        seconds = f"CAST({name} AS BIGINT) + {time}"
    # The remainder of a negative number is negative, and dates must round down.
    floor = f"{name} - ({name} % {step} + {step}) % {step}"
    return [*stages, {name: seconds}, {name: floor}]


def _time_stages(dialect: Dialect, name: str, time: str) -> list[Stage]:
    """Leave the day's text in `name`, and put its seconds after midnight UTC in `time`."""
    rest, hour, zone = f"{name}_rest", f"{name}_hour", f"{name}_zone"
    colon = dialect.position.format(f"{name} || ':'", "':'")
    before_hour = f"CASE WHEN {rest} = '' THEN {name} ELSE rtrim({name}, '{digits}') END"
    second = f"CASE WHEN substr({rest}, 3, 1) = ':' THEN substr({rest}, 4, 2) ELSE '' END"
    hours = (
        f"CASE WHEN {rest} LIKE '%pm%' THEN {hour} % 12 + 12 "
        f"WHEN {rest} LIKE '%am%' THEN {hour} % 12 ELSE {hour} END"
    )
    offset = f"{_whole(f'substr({zone}, 2, 2)')} * 3600 + {_whole(f'substr({zone}, 4, 2)')} * 60"
    return [
        {name: f"substr({name}, 1, {colon} - 1)", rest: f"substr({name}, {colon} + 1)"},
        {
            name: f"CASE WHEN {rest} = '' THEN {name} ELSE rtrim({before_hour}, 't, ') END",
            hour: _whole(f"substr({name}, length({before_hour}) + 1)"),
            rest: rest,
            zone: f"replace(ltrim({rest}, '{digits}:., ampzutcg'), ':', '')",
        },
        {
            name: name,
            time: f"{hours} * 3600\n+ {_whole(f'substr({rest}, 1, 2)')} * 60 + {_whole(second)}\n"
            f"+ CASE WHEN {zone} LIKE '-%' THEN 1 ELSE -1 END * ({offset})",
        },
    ]


def _day_stages(dialect: Dialect, column: Column, name: str, failure: str) -> list[Stage]:
    """From a day in the column's format, or as 2024-01-31, to its first second."""
    found = _FORMAT.fullmatch(column.date_format)
    codes = re.findall("%(.)", found["day"]) if found else []
    fields = [_FIELDS[code] for code in codes]
    joined = len(re.findall("%.(?=%)", found["day"])) if found else 0
    if (
        not found
        or sorted(fields) not in (["month", "year"], ["day", "month", "year"])
        or codes[:2] == ["Y", "d"]
        or (joined and (joined < len(codes) - 1 or not set(codes) <= set(_WIDTHS)))
    ):
        raise TreecliError(
            f"SQL cannot read {column.name} exactly, whose dates are written as "
            f"{column.date_format}; use --format python, or train on dates such as 2024-01-31"
        )
    spaced = f"ltrim({name}, '{ascii_lowercase}')" if found["weekday"] else name
    for mark in "-/.,":
        spaced = f"replace({spaced}, '{mark}', ' ')"
    if joined:
        widths = [_WIDTHS[code] for code in codes]
        cuts = (f"substr({name}, {1 + sum(widths[:at])}, {x})" for at, x in enumerate(widths))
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

    years = f"WHEN {year} IS NULL OR length({year}) = 4 THEN {_whole(year)}"
    if "y" in codes:
        years += f" WHEN length({year}) = 2 THEN 1969 + ({_whole(year)} + 31) % 100"
    months = _whole(month)
    if {"b", "B"} & set(codes):
        named = (f"WHEN '{x}' THEN {at}" for at, x in enumerate(_MONTHS.split(), 1))
        months = f"CASE substr({month}, 1, 3) {' '.join(named)} ELSE {months} END"
    seconds = dialect.day_seconds.format(year=year, month=month, day=day, fail=failure)
    return [
        {name: f"ltrim({spaced})"},
        {first: word, name: after},
        {first: first, second: word, name: after},
        parts,
        {year: f"CASE {years} ELSE {failure} END", month: months, day: _whole(day)},
        {name: f"CASE WHEN {year} IS NOT NULL THEN {seconds} END"},
    ]
