"""The source's tags, timecode and chapters, as the output should have them."""

import json
import re
from collections.abc import Mapping
from typing import Any

from av.container import InputContainer

from vstape.render.presets import Container
from vstape.render.reading.capture import Opened
from vstape.render.writing import timecode
from vstape.render.writing.excerpt import Excerpt
from vstape.render.writing.subtitles import MILLISECOND

STALE = re.compile(
    r"(encoder|software|major_brand|minor_version|compatible_brands|handler_name|vendor_id|duration|bps|number_of_\w+"
    r"|_statistics_\w+|itunsmpb|wmfsdk\w+|isvbr|deviceconformancetemplate|aspectratio[xy]|variant_bitrate)(-\w+)?",
    re.IGNORECASE,
)
"""Tags that describe the source file and not its content."""
QUICKTIME = {"title", "artist", "album", "date", "comment", "genre", "copyright", "creation_time", "timecode"}
STANDARD = {"mov": QUICKTIME, "mp4": QUICKTIME | {"keywords"}}
"""The tags that a container has a place of its own for. Any other costs the cover, and hides these from players."""
SIGNED = {"matroska": "encoder_settings", "mov": "comment", "mp4": "keywords"}
SIGNATURE = '{"vstape"'


def _text(raw: str) -> str:
    return raw.encode(errors="surrogateescape").decode(errors="replace")


def kept(tags: Mapping[str, str]) -> dict[str, str]:
    """Matroska gives names in capitals, and other muxers know them only in small letters."""
    return {_text(key).lower(): _text(value) for key, value in tags.items() if value and not STALE.fullmatch(key)}


def of_file(source: InputContainer, opened: Opened, excerpt: Excerpt) -> dict[str, str]:
    tags = opened.scan.tags | kept(source.metadata)
    streams = source.streams[opened.scan.video], *source.streams.data
    starts = [*(kept(stream.metadata).get("timecode") for stream in streams), tags.pop("timecode", None)]
    start = next(filter(None, starts), None)
    if start and (start := timecode.moved(start, excerpt.frames.start, excerpt.rate)):
        tags["timecode"] = start
    return tags


def signed(tags: dict[str, str], provenance: dict[str, Any], kind: Container) -> dict[str, str]:
    """With how the file was made, in a standard tag unless the source has its own words there."""
    free = tags.get(SIGNED[kind.name], SIGNATURE).startswith(SIGNATURE)
    return tags | {SIGNED[kind.name if free else "matroska"]: json.dumps(provenance)}


def of_stream(stream: Any) -> dict[str, str]:
    return {key: value for key, value in kept(stream.metadata).items() if key not in ("timecode", "creation_time")}


def chapters(source: InputContainer, opened: Opened, excerpt: Excerpt) -> list[Any]:
    result: list[Any] = []
    for chapter in source.chapters():
        times = (float(chapter[key] * chapter["time_base"]) - opened.timeline.origin for key in ("start", "end"))
        if span := excerpt.clipped(*times):
            start, end = (round(time / MILLISECOND) for time in span)
            tags = kept(chapter.get("metadata", {}))
            result.append(
                {"id": len(result) + 1, "start": start, "end": end, "time_base": MILLISECOND, "metadata": tags}
            )
    return result
