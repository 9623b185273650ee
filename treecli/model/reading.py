"""Read training files in the form that the options need."""

from collections.abc import Sequence
from functools import partial

from treecli.data.options import ReadOptions, Roles
from treecli.data.table import AnyTable
from treecli.data.training import read_stored, read_training
from treecli.model.defaults import is_binned
from treecli.model.options import TrainOptions
from treecli.model.room import check_room
from treecli.party import ALONE, Party
from treecli.threads import usable_cores


def read_table(
    paths: Sequence[str],
    reading: ReadOptions,
    roles: Roles,
    options: TrainOptions,
    jobs: int | None = None,
    party: Party = ALONE,
) -> AnyTable:
    """The table for `fit`. Only binned training can share it among a party."""
    if is_binned(options):
        return read_stored(paths, reading, roles, party)
    assert party.size == 1
    admit = partial(check_room, options, jobs or usable_cores())
    return read_training(paths, reading, roles, admit)
