"""The Python half of `core.tape`."""

import re
from typing import Any

import vapoursynth as vs

from vstape import api
from vstape.errors import TapeError


def offer(name: str) -> None:
    """Hand the native loader the function behind `core.tape.<name>`."""
    function = getattr(api, re.sub(r"\B(?=[A-Z])", "_", name).lower())

    def call(**arguments: Any) -> vs.VideoNode | str:
        try:
            return function(**arguments)
        except TapeError as error:
            # The loader reports a returned string as the error. An exception would arrive as a traceback.
            return str(error)

    vs.core.tape.Bridge(call)
