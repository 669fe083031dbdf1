"""Carrying a track of sound into the output, in step with the picture: copied where it can be, else decoded."""

from collections.abc import Iterator
from fractions import Fraction
from typing import Any, NamedTuple

import av
import numpy as np
import vapoursynth as vs
from av.container import InputContainer, OutputContainer
from numpy.typing import NDArray

from vstape.render.reading.capture import Opened
from vstape.render.reading.clock import running_median
from vstape.render.reading.media import decoded
from vstape.render.reading.scan import SoundFormat, is_dv_sound
from vstape.render.writing.excerpt import Excerpt
from vstape.render.writing.samples import TYPES, Samples, channels, named, pcm_for

PLAIN_PCM = [f"pcm_{kind}" for kind in ("s16le", "s16be", "s24le", "s24be", "s32le", "s32be", "f32le", "f64le")]
FILLABLE = ("mp2", "ac3")
"""Their packets stand alone, so that silent ones can go between them."""
TOLERANCE = 0.01
"""Seconds by which sound may be off its time."""
SMOOTHING = 7
"""Packets on each side over which jitter in timestamps is ignored."""
SLIP = 1000
"""Slow drift is made up by one sample in this many, which is not heard."""


class Timing(NamedTuple):
    """When each packet's sound should begin and how long it is, in seconds from the first frame."""

    starts: NDArray
    lengths: NDArray
    drift: float
    """How far off it would get if the packets were simply played one after the other."""


def timing(opened: Opened, index: int) -> Timing:
    packets, line = opened.scan.streams[index], opened.timeline
    lengths = packets["length"]
    played = lengths.cumsum() - lengths
    behind = packets["start"] + line.offsets[index] - line.origin - played
    if not len(known := np.flatnonzero(np.isfinite(behind))):
        return Timing(played, lengths, 0)
    smooth = running_median(behind[known], SMOOTHING)
    latest = np.maximum(np.searchsorted(known, np.arange(len(packets)), "right") - 1, 0)
    return Timing(played + smooth[latest], lengths, float(abs(smooth - smooth[0]).max()))


def end_of(opened: Opened, index: int, excerpt: Excerpt) -> float | None:
    """When a track should end in the output, or None if it has next to nothing there."""
    starts, lengths, _ = timing(opened, index)
    heard = lengths > 0
    start, end = max(starts[heard][0], excerpt.zero), min((starts + lengths)[heard].max(), excerpt.high)
    return end - excerpt.zero if end - start > lengths.max() else None


class Copied:
    """Packets as they are. Where they would get out of step, one is left out or silent ones are put in."""

    def __init__(self, output: OutputContainer, stream: Any, when: Timing, stored: NDArray, excerpt: Excerpt) -> None:
        self._stream = output.add_stream_from_template(stream)
        self._stream.cctx.layout = named(stream.cctx.layout.name)
        self.streams, self._when, self._stored, self._excerpt = [self._stream], when, stored, excerpt
        self._context, self._first = stream.cctx, int(np.flatnonzero(when.lengths)[0])
        self._time, self._tolerance = float(when.starts[self._first]), self.tolerance(when)

    @staticmethod
    def tolerance(when: Timing) -> float:
        return max(TOLERANCE, 0.6 * float(when.lengths.max()))

    def _silent(self) -> bytes:
        encoder = av.CodecContext.create(self._context.codec.canonical_name, "w")
        encoder.sample_rate, encoder.layout = self._context.sample_rate, self._context.layout
        encoder.format, encoder.bit_rate = encoder.codec.audio_formats[0], self._context.bit_rate or 0
        encoder.open()
        frame = av.AudioFrame(encoder.format.name, encoder.layout, encoder.frame_size)
        frame.sample_rate = encoder.sample_rate
        for plane in frame.planes:
            plane.update(bytes(plane.buffer_size))
        return bytes((encoder.encode(frame) + encoder.encode(None))[0])

    def _placed(self, packet: av.Packet, time: float, length: float) -> Iterator[av.Packet]:
        if self._excerpt.low <= time + length / 2 < self._excerpt.high:
            rate = self._context.sample_rate
            packet.stream, packet.time_base, packet.duration = self._stream, Fraction(1, rate), round(length * rate)
            packet.pts = packet.dts = round((time - self._excerpt.zero) * rate)
            yield packet

    def feed(self, packet: av.Packet, number: int) -> Iterator[av.Packet]:
        first, (starts, lengths, _) = self._first, self._when
        # The decoder discards the start of what it is given, and needs it all the same.
        primed = self._time - float(np.nan_to_num(self._stored["start"][first] - self._stored["pts"][first]))
        if number == first - 1 and (before := self._stored["duration"][number]) > 0:
            yield from self._placed(packet, primed - before, before)
        if not (length := lengths[number]) or self._time - starts[number] > self._tolerance:
            return
        if starts[number] - self._time > self._tolerance:
            silent = self._silent()
            for _ in range(round((starts[number] - self._time) / length)):
                yield from self._placed(av.Packet(silent), self._time, length)
                self._time += length
        time = primed if number == first else self._time
        self._time += length
        yield from self._placed(packet, time, self._time - time)

    def drain(self) -> Iterator[av.Packet]:
        yield from ()


def _spread(samples: NDArray, own: list[str], wanted: list[str]) -> NDArray:
    """Each channel in its place in a wider layout."""
    if len(own) == len(wanted):
        return samples
    if len(own) == 1 and len(wanted) == 2:
        return samples.repeat(2, 1)
    by_name = len(set(own)) == len(own) and set(own) <= set(wanted)
    wide = np.zeros((len(samples), len(wanted)), samples.dtype)
    wide[:, [wanted.index(name) for name in own] if by_name else range(len(own))] = samples
    return wide


class Decoded:
    """Samples in one format, with silence in the gaps."""

    def __init__(self, samples: Samples, stream: Any, when: Timing, in_dv: bool) -> None:
        self._samples, self._stream, self._when, self._in_dv = samples, stream, when, in_dv
        self.streams = list(samples.streams)
        self._resampler: Any = None
        self._form: tuple | None = None

    def _converted(self, frame: av.AudioFrame | None) -> Iterator[NDArray]:
        """In the output's format. None gives what is still held back."""
        target = self._samples.form
        form = frame and (frame.sample_rate, frame.layout.name, frame.format.name)
        frames: list = []
        if form != self._form:
            frames = self._resampler.resample(None) if self._resampler else []
            self._resampler, self._form = av.AudioResampler(target.samples, rate=target.rate), form
        if frame:
            frame.pts = None
            frames += self._resampler.resample(frame)
        for each in filter(None, frames):
            samples = each.to_ndarray().reshape(each.samples, -1)
            yield _spread(samples, channels(each.layout.name), channels(target.layout))

    def _placed(self, samples: NDArray, start: float) -> Iterator[av.Packet]:
        sink, rate = self._samples, self._samples.form.rate
        if sink.position is None:
            yield from sink.begin(round(start * rate))
        early = round(start * rate) - (sink.position or 0) if self._when.drift > TOLERANCE else 0
        if abs(early) > TOLERANCE * rate:
            yield from sink.silence(early)
            samples = samples[max(-early, 0) :]
        elif abs(early) > TOLERANCE * rate / 2:
            count = len(samples) + np.sign(early) * -(-len(samples) // SLIP)
            samples = samples[np.linspace(0, len(samples) - 1, count).round().astype(int)]
        yield from sink.write(samples)

    def feed(self, packet: av.Packet, number: int) -> Iterator[av.Packet]:
        parts: list[NDArray] = []
        for frame in decoded(self._stream, packet):
            if self._in_dv:
                frame.sample_rate = round(frame.samples / self._when.lengths[number])
            parts += self._converted(frame)
        if parts:
            yield from self._placed(np.concatenate(parts), self._when.starts[number])

    def drain(self) -> Iterator[av.Packet]:
        if self._samples.position is not None:
            for frame in [*decoded(self._stream, None), None]:
                for samples in self._converted(frame):
                    yield from self._samples.write(samples)
        yield from self._samples.drain()


def _widest(forms: list[SoundFormat]) -> SoundFormat:
    kinds = list(TYPES)
    return SoundFormat(
        max(form.rate for form in forms),
        max((form.layout for form in forms), key=lambda layout: len(channels(layout))),
        max((form.samples if form.samples in TYPES else kinds[0] for form in forms), key=kinds.index),
        max(form.bits for form in forms),
    )


def track(
    source: InputContainer, index: int, opened: Opened, output: OutputContainer, copyable: list[str], excerpt: Excerpt
) -> tuple[Copied | Decoded, list[str]]:
    """A writer for a stream, and what it changes. With nothing `copyable`, the result is AAC."""
    stream, forms, when = source.streams[index], opened.scan.sounds[index], timing(opened, index)
    codec, form = stream.cctx.codec.canonical_name, _widest(forms)
    uneven = ["has gaps or overlaps, which are evened out to keep it in step"]
    steady = when.drift <= Copied.tolerance(when)
    if codec in (copyable or ["aac"]) and len(forms) == 1 and (steady or codec in FILLABLE):
        return Copied(output, stream, when, opened.scan.streams[index], excerpt), uneven * (not steady)
    target = "aac" if not copyable else codec if codec in PLAIN_PCM else pcm_for(form)
    samples, changes = Samples(output, target, form, excerpt), uneven * (when.drift > TOLERANCE)
    if len(forms) > 1:
        changes.append(f"changes its format midway, and is converted to {form.rate} Hz, {named(form.layout)}")
    if target != codec:
        changes.append(f"is converted from {codec} to {target}" + " without loss" * bool(copyable))
    if len(samples.streams) > 1:
        changes.append(f"is split into {len(samples.streams)} tracks")
    return Decoded(samples, stream, when, is_dv_sound(source, stream)), changes


def rendered(sound: vs.AudioNode, output: OutputContainer, aac: bool, excerpt: Excerpt) -> Iterator[av.Packet]:
    """Add a stream for a script's audio, and return its packets."""
    kind = "flt" if sound.sample_type == vs.FLOAT else "s16" if sound.bits_per_sample == 16 else "s32"
    form = SoundFormat(sound.sample_rate, av.AudioLayout(hex(sound.channel_layout)).name, kind, sound.bits_per_sample)
    sink = Samples(output, "aac" if aac else pcm_for(form), form, excerpt)
    first, stop = (round(np.clip(time * form.rate, 0, sound.num_samples)) for time in (excerpt.low, excerpt.high))

    def encoded() -> Iterator[av.Packet]:
        if first < stop:
            yield from sink.begin(first)
            for frame in sound[first:stop].frames(close=True):
                # They come unsigned, and 24 bits are the upper ones of 32, as in FFmpeg.
                yield from sink.write(np.stack([np.asarray(channel) for channel in frame], 1).view(TYPES[kind]))
        yield from sink.drain()

    return encoded()
