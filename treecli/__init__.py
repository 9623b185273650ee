"""Decision trees on CSV files."""

__version__ = "0.1.0"
