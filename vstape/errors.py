"""The one exception that users are meant to see."""


class TapeError(Exception):
    """A fault in what the user gave, worded as "what is wrong; what to do"."""


def one_line(error: BaseException) -> str:
    """An error's text. An error that was not written for users keeps its type's name."""
    worded = isinstance(error, TapeError | OSError) or type(error).__module__ == "vapoursynth"
    return " ".join(
        line.strip() for line in (str(error) if worded else f"{type(error).__name__}: {error}").strip().splitlines()
    )
