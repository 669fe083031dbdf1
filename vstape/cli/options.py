"""Command-line options made from the filters' own signatures and docstrings."""

import argparse
import inspect
import re
import typing
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

STAGES = "timing", "dropouts", "chroma", "noise"
RESTORATION = (
    "model",
    "references",
    "strength",
    *STAGES,
    "keep_clean",
    "show",
    "stride",
    "tile",
    "device",
    "precision",
)
FRAMING = ("gauge", "margin", "offset")
ANALYSIS = ("prompts", "scorer", "clean", "index")
NTSC_RATES = {"23.976": Fraction(24000, 1001), "29.97": Fraction(30000, 1001), "59.94": Fraction(60000, 1001)}
FASTEST = 240
WORST_CRF = 51


def whole(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number")
    return int(text)


def count(text: str) -> int:
    if not whole(text):
        raise argparse.ArgumentTypeError("it must be at least 1")
    return int(text)


def rate(text: str) -> Fraction:
    try:
        value = NTSC_RATES.get(text) or Fraction(text)
    except ValueError, ZeroDivisionError:
        value = Fraction(0)
    if not 1 <= value <= FASTEST:
        raise argparse.ArgumentTypeError(f"{text!r} is not a rate from 1 to {FASTEST}, such as 18 or 24000/1001")
    return value.limit_denominator(1001)


def quality(text: str) -> float:
    # At 0, x264 changes to a lossless profile that few players know.
    if not 1 <= (value := float(text)) <= WORST_CRF:
        raise argparse.ArgumentTypeError(f"{text!r} is not from 1 to {WORST_CRF}")
    return value


def edges(text: str) -> str | tuple[int, ...]:
    if text == "auto":
        return text
    if len(amounts := text.split(",")) != 4:
        raise argparse.ArgumentTypeError(f"{text!r} is not auto or LEFT,RIGHT,TOP,BOTTOM, such as 8,8,0,12")
    return tuple(whole(amount.strip()) for amount in amounts)


def add_filter_options(parser: argparse.ArgumentParser, function: Callable, names: Sequence[str]) -> None:
    descriptions = dict(re.findall(r"^ +(\w+): (.+)$", inspect.getdoc(function) or "", re.MULTILINE))
    for name in names:
        parameter = inspect.signature(function).parameters[name]
        kind = (typing.get_args(parameter.annotation) or [parameter.annotation])[0]
        settings: dict[str, Any] = {"default": parameter.default, "help": descriptions[name].replace("`", "")}
        if kind is bool:
            settings["action"] = "store_true"
        elif items := typing.get_args(kind):
            settings |= {"type": items[0], "nargs": "+"}
        else:
            settings["type"] = kind
            settings["help"] += " Default: %(default)s." * (parameter.default is not None)
        parser.add_argument(f"--{name.replace('_', '-')}", **settings)


def picked(arguments: argparse.Namespace, names: Sequence[str]) -> dict[str, Any]:
    return {name: getattr(arguments, name) for name in names}
