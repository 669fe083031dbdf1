"""Where errors leave the filters: each becomes one line that starts with the filter's name."""

from collections.abc import Callable
from contextvars import ContextVar
from functools import wraps

import vapoursynth as vs

from vstape.errors import TapeError, one_line

_making: ContextVar[str | None] = ContextVar("filter being made", default=None)


def public[**P](function: Callable[P, vs.VideoNode]) -> Callable[P, vs.VideoNode]:
    """Mark a filter that users call. A filter made by another one speaks under the outer one's name."""
    name = function.__name__.title().replace("_", "")

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> vs.VideoNode:
        if _making.get():
            return function(*args, **kwargs)
        token = _making.set(name)
        try:
            return function(*args, **kwargs)
        except Exception as error:
            raise TapeError(f"{name}: {one_line(error)}") from error
        finally:
            _making.reset(token)

    return call


def guard[F: Callable[..., object]]() -> Callable[[F], F]:
    """A decorator for the frame callbacks of the filter now being made."""
    # VapourSynth prints a callback's exception as Python would. With this name and no traceback, that is one line.
    failure = type(_making.get() or "vstape", (Exception,), {"__module__": "builtins", "__traceback__": None})

    def decorate(callback: F) -> F:
        def call(**arguments: object) -> object:
            try:
                return callback(**arguments)
            except Exception as error:
                raise failure(one_line(error)) from None

        return call  # type: ignore[return-value]

    return decorate
