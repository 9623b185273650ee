"""The sizes past which input is refused."""

MOST_COLUMNS = 100_000
MOST_CLASSES = 1_000
LONGEST_RECORD = 16 << 20
