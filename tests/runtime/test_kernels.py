import os
import shutil
import subprocess
import sys

import pytest
from support import ROOT


@pytest.mark.skipif(sys.platform != "linux", reason="the user's cache folder is set differently elsewhere")
def test_kernels_are_cached_when_the_package_cannot_be_written(tmp_path):
    shutil.copytree(ROOT / "vstape", tmp_path / "vstape", ignore=shutil.ignore_patterns("__pycache__"))
    # Permissions would not stop root, but a file in the folder's place does.
    (tmp_path / "vstape" / "video" / "__pycache__").touch()
    script = (
        "import numpy as np; from vstape.video import lines; lines.shift_lines(np.ones((1, 2, 9)), np.ones(2));"
        "print(len(lines._move.stats.cache_hits))"
    )
    settings = {"cwd": tmp_path, "env": os.environ | {"XDG_CACHE_HOME": str(tmp_path / "user")}, "text": True}
    assert [subprocess.check_output([sys.executable, "-c", script], **settings) for _ in range(2)] == ["0\n", "1\n"]
    assert list((tmp_path / "user").rglob("*.nbi"))
