"""Rules, reasons and importances, as plain data."""
