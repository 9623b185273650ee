"""An unpickler for plain data, which has no way to name a global or call anything.

`pickletools` reads the opcodes, and never trusts a stated length beyond the bytes that follow.
"""

import pickletools
from typing import Any

from treecli.model.storage.refusal import Damaged, require

# Room for a few dozen for each of the 100,000 columns of the widest table that treecli reads.
MOST_OPCODES = 6_000_000

# No tuples: hashing a deeply nested one overflows the stack. No numbered memo entries either.
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False}
_NUMBERS = {"BININT", "BININT1", "BININT2", "LONG1", "BINFLOAT"}
_LITERALS = _NUMBERS | {"SHORT_BINUNICODE", "BINUNICODE", "SHORT_BINBYTES", "BINBYTES"}


def read_plain(contents: bytes) -> Any:
    """The pickled value: None, booleans, numbers, text, bytes, lists, and dicts with text keys."""
    try:
        return _run(contents)
    except (ValueError, IndexError):
        raise Damaged("it is cut short or altered") from None


def _run(contents: bytes) -> Any:
    stack: list[Any] = []
    memo: list[Any] = []
    marks: list[int] = []
    for count, (opcode, argument, position) in enumerate(pickletools.genops(contents)):
        require(count < MOST_OPCODES, "it has more parts than any model")
        match opcode.name:
            case "MEMOIZE":
                memo.append(stack[-1])
            case name if name in _LITERALS:
                stack.append(argument)
            case "BINGET" | "LONG_BINGET" if argument is not None:
                # Shared lists could nest into a cycle, or into billions of entries.
                require(type(memo[argument]) in (str, bytes), "it uses one part twice")
                stack.append(memo[argument])
            case name if name in _CONSTANTS:
                stack.append(_CONSTANTS[name])
            case "EMPTY_DICT":
                stack.append({})
            case "EMPTY_LIST":
                stack.append([])
            case "MARK":
                marks.append(len(stack))
            case "APPEND" | "APPENDS":
                _fill(stack, list, -1 if opcode.name == "APPEND" else marks.pop())
            case "SETITEM" | "SETITEMS":
                _fill(stack, dict, -2 if opcode.name == "SETITEM" else marks.pop())
            case "STOP":
                require(position == len(contents) - 1, "other bytes follow its end")
            case "PROTO" | "FRAME":
                pass
            case _:
                raise Damaged("it holds more than plain data")
    (value,) = stack
    return value


def _fill(stack: list[Any], kind: type, first: int) -> None:
    """Move the entries from `first` on into the list or dict that stands below them."""
    entries = stack[first:]
    del stack[first:]
    require(type(stack[-1]) is kind, "it is altered")
    if kind is list:
        stack[-1].extend(entries)
    else:
        require(all(type(key) is str for key in entries[::2]), "it has a key that is not text")
        stack[-1].update(zip(entries[::2], entries[1::2], strict=True))
