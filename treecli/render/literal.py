"""Keep users' text as text in a terminal."""


def printable(text: str) -> str:
    """Spell out control characters, so that a cell can neither move the cursor nor recolour."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
