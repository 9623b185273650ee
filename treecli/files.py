"""Outputs that appear whole or not at all."""

import errno
import os
import stat
import sys
from collections.abc import Iterator, Sequence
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


def refuse_own_input(output: str, inputs: Sequence[str]) -> None:
    """Refuse an output that is one of the inputs, by any name, link or redirection."""
    written = _file_identity(output, descriptor=1)
    for source in inputs:
        if written is not None and written == _file_identity(source, descriptor=0):
            name = "the file on standard input" if source == STANDARD_STREAM else source
            raise UsageError(f"{name} is both read and written; choose another output with -o")


def _file_identity(path: str, descriptor: int) -> tuple[int, int] | None:
    try:
        status = os.fstat(descriptor) if path == STANDARD_STREAM else Path(path).stat()
    except OSError:
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None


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
