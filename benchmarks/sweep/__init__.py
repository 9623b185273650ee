"""Every command and learner beside its nearest peer, on awkward tables of three sizes."""
