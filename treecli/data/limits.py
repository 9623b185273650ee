"""The sizes past which input is refused."""

MOST_COLUMNS = 100_000
MOST_CLASSES = 1_000
LONGEST_RECORD = 16 << 20
MOST_VALUES_TO_BIN = 1_000_000
"""In a column of text that is neither numbers nor dates."""
