"""The codecs and containers that the command writes."""

from pathlib import Path
from typing import NamedTuple

from vstape.errors import TapeError


class Preset(NamedTuple):
    encoder: str
    options: dict[str, str]
    suffixes: tuple[str, ...]


class Container(NamedTuple):
    name: str
    """FFmpeg's."""
    codec: str
    """The default."""
    sounds: list[str]
    """The codecs whose packets are copied. Plain PCM is copied sample by sample."""
    subtitles: list[str]
    """The codecs that are copied. Other text becomes the first."""


FIELD_ORDERS = {"progressive": 0, "bff": 1, "tff": 2}
"""As in `_FieldBased`."""
PRESETS = {
    "ffv1": Preset("ffv1", {"level": "3", "g": "1", "slicecrc": "1"}, (".mkv",)),
    "x264": Preset("libx264", {"crf": "16", "x264-params": "stitchable=1"}, (".mp4", ".mkv", ".mov")),
    "x265": Preset("libx265", {"crf": "18", "x265-params": "log-level=error:open-gop=0"}, (".mkv", ".mp4", ".mov")),
    "prores": Preset("prores_ks", {}, (".mov", ".mkv")),
}
_ANYWHERE = ["aac", "ac3", "eac3", "mp2", "mp3", "alac"]
_MODERN = ["dts", "flac", "opus"]
_EIGHT_BIT = ["pcm_u8", "pcm_alaw", "pcm_mulaw"]
CONTAINERS = {
    ".mkv": Container(
        "matroska",
        "ffv1",
        [*_ANYWHERE, *_MODERN, *_EIGHT_BIT, "mp1", "vorbis", "truehd", "tta", "wavpack"],
        ["ass", "subrip", "webvtt", "dvd_subtitle", "dvb_subtitle", "hdmv_pgs_subtitle"],
    ),
    ".mp4": Container("mp4", "x264", _ANYWHERE + _MODERN, ["mov_text"]),
    ".mov": Container("mov", "prores", _ANYWHERE + _EIGHT_BIT, ["mov_text"]),
}


def codec_for(output: Path, codec: str | None) -> str:
    suffix = output.suffix.lower()
    if suffix not in CONTAINERS:
        raise TapeError(f"cannot write {output.name}; end its name with {', '.join(CONTAINERS)}")
    if codec and suffix not in PRESETS[codec].suffixes:
        raise TapeError(
            f"a {suffix} file cannot hold {codec}; end the name with {' or '.join(PRESETS[codec].suffixes)}"
        )
    return codec or CONTAINERS[suffix].codec
