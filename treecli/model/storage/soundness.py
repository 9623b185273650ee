"""What a loaded model must satisfy before a kernel or a printer sees it."""

from treecli.model.model import Model
from treecli.model.storage.refusal import require


def check_model(model: Model) -> None:
    require(model.ensemble.trees, "it has no tree")
