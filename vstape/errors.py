"""The one exception that users are meant to see."""


class TapeError(Exception):
    """A fault in what the user gave, worded as "what is wrong; what to do"."""
