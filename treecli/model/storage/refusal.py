"""Why a file is not opened. `load_model` adds the file's name."""


class Refusal(Exception):
    """Its message completes a sentence that starts with the file's name."""


class Damaged(Exception):
    """The file claims to be a model, and is not one that treecli could have written."""


def require(condition: object, fault: str) -> None:
    if not condition:
        raise Damaged(fault)
