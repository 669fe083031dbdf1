"""vstape degrade"""

from argparse import Namespace

from vstape.render.chunks import render
from vstape.render.jobs import Recipe
from vstape.render.presets import codec_for


def run(arguments: Namespace) -> None:
    recipe = Recipe(str(arguments.input.absolute()), codec_for(arguments.output, None), damage=arguments.seed)
    render(recipe, arguments.output, arguments.overwrite)
