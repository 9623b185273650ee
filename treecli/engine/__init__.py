"""Arrays in, arrays out: trees, growth, pruning and ensembles."""
