import gc
import signal
import sys

import pytest

# A shell's background job ignores Ctrl-C, and the programs that tests start would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session", autouse=True)
def private_folders(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VSTAPE_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def quick_collections():
    """VapourSynth collects garbage after every `frames()`, and searching all of torch each time would add minutes."""
    gc.collect()
    gc.freeze()


def pytest_unconfigure():
    gc.unfreeze()


@pytest.fixture(scope="session")
def vspipe(tmp_path_factory):
    """The command, configured for this environment without touching the user's own configuration."""
    import subprocess

    from support import ROOT, program

    with pytest.MonkeyPatch.context() as patch:
        folder = tmp_path_factory.mktemp("config")
        for name in ("XDG_CONFIG_HOME", "APPDATA"):
            patch.setenv(name, str(folder))
        subprocess.run([sys.executable, ROOT / "scripts" / "configure_vspipe.py"], check=True)
        yield program("vspipe")


@pytest.fixture(scope="session")
def small_paper(tmp_path_factory):
    """A weights file for the paper's architecture, small enough to run quickly."""
    import torch

    from vstape.runtime import weights
    from vstape.tape.paper.model import PaperConfig, SwinUNet

    torch.manual_seed(0)
    path = tmp_path_factory.mktemp("weights") / "small.safetensors"
    weights.save(SwinUNet(PaperConfig(width=8, heads=2, extractor_width=12, deep=2, published=True)), path)
    return str(path)
