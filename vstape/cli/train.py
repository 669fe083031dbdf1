"""vstape train"""

from argparse import Namespace

from vstape.errors import TapeError
from vstape.render.outputs import check_output
from vstape.training.session import resume_file, train


def run(arguments: Namespace) -> None:
    if arguments.rate is not None and not 0 < arguments.rate < 1:
        raise TapeError(f"--rate is {arguments.rate}; use a number between 0 and 1")
    check_output(arguments.output, arguments.overwrite or resume_file(arguments.output).exists())
    names = "footage", "output", "model", "fresh", "part", "steps", "rate", "batch", "seed", "device", "workers"
    train(**{name: getattr(arguments, name) for name in names})
    print(arguments.output)
