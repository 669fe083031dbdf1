"""vstape degrade"""

from argparse import Namespace

from vstape.cli.jobs import Recipe
from vstape.cli.render import render
from vstape.media.presets import codec_for


def run(arguments: Namespace) -> None:
    recipe = Recipe(str(arguments.input.absolute()), codec_for(arguments.output, None), damage=arguments.seed)
    render(recipe, arguments.output, arguments.overwrite)
