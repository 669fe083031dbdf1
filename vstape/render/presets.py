"""The codecs that the command writes."""

from pathlib import Path
from typing import NamedTuple

from vstape.errors import TapeError


class Preset(NamedTuple):
    encoder: str
    options: dict[str, str]
    suffixes: tuple[str, ...]
    interlaced: str = ""
    """Flags for interlaced video."""


PRESETS = {
    "ffv1": Preset("ffv1", {"level": "3", "g": "1", "slicecrc": "1"}, (".mkv",)),
    "x264": Preset("libx264", {"crf": "16", "x264-params": "stitchable=1"}, (".mp4", ".mkv", ".mov"), "+ildct+ilme"),
    "x265": Preset("libx265", {"crf": "18", "x265-params": "log-level=error:open-gop=0"}, (".mkv", ".mp4", ".mov")),
    "prores": Preset("prores_ks", {}, (".mov", ".mkv"), "+ildct"),
}
CONTAINERS = {".mkv": ("matroska", "ffv1"), ".mp4": ("mp4", "x264"), ".mov": ("mov", "prores")}
"""FFmpeg's name and the default codec for each suffix."""


def codec_for(output: Path, codec: str | None) -> str:
    suffix = output.suffix.lower()
    if suffix not in CONTAINERS:
        raise TapeError(f"cannot write {output.name}; end its name with {', '.join(CONTAINERS)}")
    if codec and suffix not in PRESETS[codec].suffixes:
        raise TapeError(
            f"a {suffix} file cannot hold {codec}; end the name with {' or '.join(PRESETS[codec].suffixes)}"
        )
    return codec or CONTAINERS[suffix][1]
