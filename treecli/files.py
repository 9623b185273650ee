"""Outputs that appear whole or not at all."""

import errno
import os
import stat
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from treecli.errors import TreecliError, UsageError

STANDARD_STREAM = "-"

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
# Names for files that the caller already has open, perhaps to append to.
_OPEN_FILES = ("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/self/fd/")

_unfinished: set[Path] = set()


def is_stream(path: str) -> bool:
    """Whether `path` is written in place, as standard output, a device or a named pipe is."""
    if path == STANDARD_STREAM or path.startswith(_OPEN_FILES):
        return True
    target = Path(path)
    return target.exists() and not (target.is_file() or target.is_dir())


def check_writable(path: str) -> None:
    """Refuse an output that could not be written, so that no work is spent on it."""
    if is_stream(path):
        return
    target = Path(os.path.realpath(path))
    if target.is_dir() or path.endswith(os.sep):
        raise TreecliError(f"cannot write {path}: it is a folder; give -o a file name")
    if target.is_symlink():
        raise TreecliError(f"cannot write {path}: its links form a loop")
    if not target.parent.is_dir():
        raise TreecliError(f"cannot write {path}: there is no folder {target.parent}")
    if not os.access(target.parent, os.W_OK | os.X_OK):
        raise TreecliError(f"cannot write {path}: the folder {target.parent} is read-only")
    if target.exists() and not os.access(target, os.W_OK):
        raise TreecliError(f"cannot write {path}: the file is read-only")


def is_standard_output(path: str) -> bool:
    """Whether `path` leads to standard output, by any name, link or redirection."""
    # Nothing is mixed up in /dev/null, so naming it leaves standard output free.
    return path == STANDARD_STREAM or (
        _same_file(path, STANDARD_STREAM) and not _same_file(path, os.devnull)
    )


def outputs_collide(first: str, second: str) -> bool:
    """Whether two outputs would replace each other, or be mixed in one file or pipe."""
    if status := _status(first):
        # A terminal or /dev/null keeps nothing.
        return not stat.S_ISCHR(status.st_mode) and _same_file(first, second)
    return os.path.realpath(first) == os.path.realpath(second)


def refuse_own_input(output: str, inputs: Sequence[str]) -> None:
    """Refuse an output that is one of the inputs, by any name, link or redirection."""
    written = _status(output)
    for source in inputs if written and stat.S_ISREG(written.st_mode) else ():
        if _same_status(written, _status(source, descriptor=0)):
            name = "the file on standard input" if source == STANDARD_STREAM else source
            raise UsageError(f"{name} is both read and written; choose another output with -o")


def _same_file(first: str, second: str) -> bool:
    return _same_status(_status(first), _status(second))


def _same_status(first: os.stat_result | None, second: os.stat_result | None) -> bool:
    return first is not None and second is not None and os.path.samestat(first, second)


def _status(path: str, descriptor: int = 1) -> os.stat_result | None:
    """`descriptor` is the stream that "-" stands for."""
    try:
        return os.fstat(descriptor) if path == STANDARD_STREAM else Path(path).stat()
    except OSError:
        return None


def opening(path: str, size: int) -> bytes:
    """The first bytes of what an output would replace; none if there is nothing to lose."""
    if is_stream(path) or not Path(path).is_file():
        return b""
    with Path(path).open("rb") as file:
        return file.read(size)


def refuse_other_file(path: str, is_own: Callable[[bytes], object], size: int, kind: str) -> None:
    """Refuse to replace a file whose first `size` bytes are not those of this `kind` of output."""
    if (start := opening(path, size)) and not is_own(start):
        raise TreecliError(
            f"{path} exists and is not {kind}; "
            "choose another name with -o, or replace it with --force"
        )


@contextmanager
def atomic_output(path: str) -> Iterator[BinaryIO]:
    """A binary file that takes the name `path` only when the block ends without an error.

    A symbolic link is followed, and a file that is replaced hands on its permissions.
    """
    try:
        if path == STANDARD_STREAM:
            sys.stdout.flush()
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
        elif is_stream(path):
            with Path(path).open("ab") as stream:
                yield stream
        else:
            check_writable(path)
            with _replacement(Path(os.path.realpath(path))) as file:
                yield file
    except OSError as error:
        if error.errno in _NO_ROOM:
            error.filename = "standard output" if path == STANDARD_STREAM else path
        raise


@contextmanager
def _replacement(target: Path) -> Iterator[BinaryIO]:
    earlier = target.stat() if target.exists() else None
    # Private at first: the file that it replaces may be.
    mode = 0o600 if earlier else 0o666
    with (
        _staged(target) as draft,
        open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file,
    ):
        if earlier:
            _hand_on_permissions(earlier, file.fileno())
        yield file
        file.flush()
        if earlier:
            # Or a power cut could lose both files. A first file has no such risk to pay for.
            os.fsync(file.fileno())


def _hand_on_permissions(earlier: os.stat_result, descriptor: int) -> None:
    # Only root may give a file away, and some file systems have no permissions.
    with suppress(OSError):
        os.fchown(descriptor, earlier.st_uid if os.geteuid() == 0 else -1, earlier.st_gid)
    with suppress(OSError):
        os.fchmod(descriptor, earlier.st_mode & 0o777)


@contextmanager
def _staged(target: Path) -> Iterator[Path]:
    """A hidden name beside `target`, whose file replaces it if the block succeeds."""
    draft = target.with_name(f".{target.name[:40]}.{os.urandom(6).hex()}.part")
    _unfinished.add(draft)
    try:
        yield draft
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
        _unfinished.discard(draft)


def keep_copy(path: str, copy: str) -> None:
    """Give the file at `path` a second name, so that at no moment is `path` without a file."""
    try:
        with _staged(Path(copy)) as draft:
            draft.hardlink_to(os.path.realpath(path))
    except OSError:
        # FAT and many network shares have no hard links.
        with atomic_output(copy) as file:
            _hand_on_permissions(Path(path).stat(), file.fileno())
            file.write(Path(path).read_bytes())


def discard_unfinished() -> None:
    """Remove every half-written output, before the process ends without unwinding."""
    for draft in tuple(_unfinished):
        draft.unlink(missing_ok=True)
