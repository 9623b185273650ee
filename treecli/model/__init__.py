"""A schema plus trees: fit, validate, predict, save and load."""
