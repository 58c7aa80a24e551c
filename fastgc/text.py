"""Users' text, made fit to show."""


def printable(text: str) -> str:
    """Names come from files, and their control characters must not reach a terminal or a page."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)
