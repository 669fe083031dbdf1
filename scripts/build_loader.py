"""Build hook that compiles the native loader with Zig and puts it where VapourSynth looks for plugins.

Set VSTAPE_TARGET to a key of TARGETS to build a wheel for another platform.
"""

import ast
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# Zig's target, the library's suffix and the wheel's platform tag.
TARGETS = {
    "linux-x86_64": ("x86_64-linux-gnu.2.17", ".so", "manylinux_2_17_x86_64"),
    "linux-arm64": ("aarch64-linux-gnu.2.17", ".so", "manylinux_2_17_aarch64"),
    "windows-x86_64": ("x86_64-windows-gnu", ".dll", "win_amd64"),
    "darwin-arm64": ("aarch64-macos.13.0", ".dylib", "macosx_13_0_arm64"),
}
TYPES = {
    "VideoNode": "vnode",
    "int": "int",
    "bool": "int",
    "float": "float",
    "str": "data",
    "Sequence[int]": "int[]",
    "Sequence[float]": "float[]",
    "Sequence[str]": "data[]",
}


def signatures(api: Path) -> dict[str, str]:
    """VapourSynth's argument strings, read from the Python functions so that each is written once."""
    found = {}
    for function in ast.parse(api.read_text(encoding="utf-8")).body:
        if isinstance(function, ast.FunctionDef):
            required = len(function.args.args) - len(function.args.defaults)
            text = ""
            for position, argument in enumerate(function.args.args):
                kind = TYPES[ast.unparse(argument.annotation).split(" | ")[0]]
                text += f"{argument.arg}:{kind}{':opt' * (position >= required)}{':empty' * ('[' in kind)};"
            found[function.name.title().replace("_", "")] = text
    return found


def this_platform() -> str:
    machine = platform.machine().lower()
    return f"{platform.system().lower()}-{ {'amd64': 'x86_64', 'aarch64': 'arm64'}.get(machine, machine) }"


class LoaderHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        name = os.environ.get("VSTAPE_TARGET") or this_platform()
        if name not in TARGETS:
            raise RuntimeError(f"vstape has no build for {name}; it builds for {', '.join(TARGETS)}")
        target, suffix, tag = TARGETS[name]
        package, self.scratch = Path(self.root, "vstape"), Path(tempfile.mkdtemp())
        table = "".join(f'{{"{key}", "{text}"}},\n' for key, text in signatures(package / "api.py").items())
        (self.scratch / "filters.inc").write_text(table)
        manifest, library = self.scratch / "manifest.vs", self.scratch / f"vstape{suffix}"
        manifest.write_text("[VapourSynth Manifest V1]\nvstape\n", newline="\n")
        headers = Path(find_spec("vapoursynth").origin).with_name("include")
        flags = ["-target", target, "-shared", "-O2", "-s", "-Wall", "-I", headers, "-I", self.scratch]
        source = package / "plugin" / "loader.c"
        subprocess.run([sys.executable, "-m", "ziglang", "cc", *flags, source, "-o", library], check=True)

        files = {str(path): f"vapoursynth/plugins/vstape/{path.name}" for path in (manifest, library)}
        build_data["force_include_editable" if version == "editable" else "force_include"].update(files)
        build_data.update(tag=f"py3-none-{tag}", pure_python=False)

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        shutil.rmtree(self.scratch)
