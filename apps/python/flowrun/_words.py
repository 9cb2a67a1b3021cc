"""Parts of messages."""

import reprlib
from collections.abc import Iterable
from difflib import get_close_matches


def suggestion(word: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown word."""
    return "".join(f"; did you mean '{near}'?" for near in get_close_matches(word, list(known), 1))


def brief(value: object) -> str:
    """A repr that doesn't grow with the value."""
    return reprlib.repr(value)
