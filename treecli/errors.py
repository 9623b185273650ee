"""The errors that treecli raises on purpose. Each message names its cause and the remedy."""


class TreecliError(Exception):
    """Bad data or a bad model file."""

    exit_status = 1


class UsageError(TreecliError):
    """Options that contradict each other or have no meaning."""

    exit_status = 2


class ScoringCheckError(TreecliError):
    """The rows being scored are too unlike the training rows to trust the predictions."""

    exit_status = 3


def failure_text(error: OSError) -> str:
    place = f"{error.filename}: " if error.filename else ""
    return f"{place}{error.strerror or error}"
