"""vstape report"""

from argparse import Namespace
from pathlib import Path

from vstape.cli.options import ANALYSIS, picked
from vstape.files import fitted
from vstape.render.batch import failure
from vstape.render.report.capture import Request, report
from vstape.render.report.ranking import report_folder


def run(arguments: Namespace) -> int:
    source, is_folder = arguments.input, arguments.input.is_dir()
    page = arguments.output or Path(fitted(source.resolve().name if is_folder else source.stem, ".report.html"))
    request = Request(
        analysis=picked(arguments, ANALYSIS),
        rate=arguments.fps,
        **picked(arguments, ("model", "device", "field_order", "quick", "overwrite")),
    )
    failures = {}
    if is_folder:
        failures = report_folder(source, page, request)
    else:
        report(source, page, request)
    print(*(failure(*each) for each in failures.items()), page, page.with_suffix(".csv"), sep="\n")
    return int(bool(failures))
