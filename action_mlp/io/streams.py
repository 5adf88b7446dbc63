"""Decoding a video stream into pictures with their times."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path

import av
import numpy as np

from action_mlp._util.errors import VideoError
from action_mlp.core.clips import Picture
from action_mlp.io.containers import has_timestamps, input_of, opened, require_whole, stated_rates
from action_mlp.io.damage import Damage, noting_damage
from action_mlp.io.display import Display, scaling_for
from action_mlp.io.stamps import DEFAULT_FPS, SAME_RATE, mended, rate_of

Stamped = tuple[av.VideoFrame, float | None]  # in seconds of the stream's own clock
Choice = Callable[[list[float], float], set[int]]  # the frames to use, given all frames' times and the rate

_HELD_BYTES = 32 * 2**20  # the packets of a smaller file are read once, and of a larger one twice
_CHECKED_PICTURES = 6  # so many must match the packets, for the packets to stand for all pictures
_MOST_REORDERED = 16  # places between a packet and its picture, in any codec
_SKIPPING_CODECS = ("h264", "mpeg2video")  # these say exactly which pictures no other one builds on
# A packet that follows within this share of the usual gap, and this time, may be a hidden frame.
_CRAMMED, _CRAMMED_S = 0.1, 0.002


class Decoder:
    """Decodes a stream's packets, going on after damaged ones."""

    def __init__(self, stream: av.VideoStream, fps: float | None) -> None:
        self.stream = stream
        self.timed = has_timestamps(stream)
        self.stated = ([] if self.timed or not fps else [fps]) or stated_rates(stream) or [DEFAULT_FPS]
        # These formats stamp only the order of decoding, and FFmpeg's guess at the order of showing fails.
        self.by_turn = not self.timed or stream.container.format.name in ("avi", "asf")
        self.failed = 0  # packets that could not be decoded
        self.incomplete: deque[int] = deque(maxlen=_MOST_REORDERED)  # stamps of packets that lack a part
        self.broken_end = False
        self.unused: set[float | None] = set()  # stamps of pictures that only others may need

    def packets(self) -> Iterator[av.Packet]:
        try:
            yield from (packet for packet in input_of(self.stream).demux(self.stream) if packet.size)
        except av.InvalidDataError:
            if self.stream.container.format.name != "mpjpeg":  # which always ends so
                raise

    def stamp(self, number: int, packet: av.Packet) -> float | None:
        if not self.timed:
            return number / self.stated[0]
        return self.seconds(packet.dts if self.by_turn else packet.pts)

    def frames(self, packets: Iterable[av.Packet], first: int = 0) -> Iterator[Stamped]:
        """``first`` counts the stream's packets before these."""
        turns: deque[float | None] = deque()
        for number, packet in enumerate(chain(packets, [None]), first):
            stamp = None if packet is None else self.stamp(number, packet)
            if packet is not None and packet.is_corrupt and packet.pts is not None:
                self.incomplete.append(packet.pts)
            if self.unused:
                self.stream.cctx.skip_frame = "NONREF" if stamp in self.unused else "DEFAULT"
            try:
                frames = self.stream.cctx.decode(packet)
            except av.FFmpegError:
                self.failed += packet is not None
                self.broken_end = True
                continue
            if packet is not None:
                self.broken_end = False
                turns.append(stamp)
                if len(turns) > self.stream.cctx.reorder_depth + 1:  # an earlier one gave no picture
                    turns.popleft()
            for frame in frames:
                turn = turns.popleft() if turns else None
                yield frame, turn if self.by_turn else self.seconds(frame.pts)

    def origin_s(self, first_s: float) -> float:
        """The stamp at which a player shows 0, given the first picture's. Sound may begin earlier."""
        start = input_of(self.stream).start_time if self.timed else None
        start_s = first_s if start is None else max(start / av.time_base, 0.0)  # its lead-in does not count
        return start_s if first_s - start_s > 1e-5 else first_s  # the start is given in microseconds

    def note_damage(self, damage: Damage, frame: av.VideoFrame, time_s: float) -> None:
        """That of a frame, and of the packets that failed since the one before."""
        while self.failed:
            self.failed -= 1
            damage.add(time_s, lost=True)
        if self.is_damaged(frame):
            damage.add(time_s, lost=False)

    def is_damaged(self, frame: av.VideoFrame) -> bool:
        return frame.is_corrupt or bool(frame.decode_error_flags) or frame.pts in self.incomplete

    def seconds(self, ticks: int | None) -> float | None:
        base = self.stream.time_base
        return None if ticks is None or not base else ticks * base.numerator / base.denominator


class StreamReader:
    """A file's pictures, and when each begins, in seconds from the file's start.

    Usually each packet is one picture, and then the packets give all times without decoding. A picture
    that is lost keeps its number, and repeats the one before. Otherwise only decoding tells.
    """

    def __init__(self, path: Path, stream: av.VideoStream, fps: float | None) -> None:
        self.path, self.decoder = path, Decoder(stream, fps)
        stamps, packets = self._scan(fps)
        self.count, self.last_stamps = len(stamps), stamps[-1:]
        frames = self.decoder.frames(packets)
        head = list(islice(frames, _CHECKED_PICTURES))
        if not head:
            raise VideoError(path, "has no frames" + " that can be decoded" * bool(stamps))
        self.display = Display(path, stream, head[0][0])
        shown = [stamp for _, stamp in head]
        joinable = not self.decoder.timed or stream.container.format.flags & av.format.Flags.ts_discont.value
        self.table = _table(stamps, shown, damaged=self.decoder.failed > 0, begins_whole=not joinable)
        self.fps = self._rate(stamps, shown)
        self.origin_s = self.decoder.origin_s(
            self.table[0] if self.table else next(mended(head, 1 / self.fps))[1]
        )
        self._frames = chain(_emptying(head), frames)

    def times_s(self) -> list[float]:
        if self.table is not None:
            return [stamp - self.origin_s for stamp in self.table]
        return [time_s for _, time_s in self._timed(Damage())]

    def pictures(self, choice: Choice | None = None) -> Iterator[Picture]:
        decoder = self.decoder
        if choice and self.table and not decoder.by_turn and decoder.stream.cctx.name in _SKIPPING_CODECS:
            used = choice(self.times_s(), self.fps)
            decoder.unused = {stamp for number, stamp in enumerate(self.table) if number not in used}
            decoder.unused.difference_update(self.last_stamps)  # where a cut would show
        scaling = scaling_for(self._deep_values()) if self.display.deep else None
        with noting_damage(self.path) as damage:
            for frame, time_s in self._timed(damage):
                yield Picture(partial(self.display, frame, scaling), self.fps, time_s)
            broken_end = self.decoder.broken_end or frame.is_corrupt
            require_whole(
                self.path, self.decoder.stream, self.fps, self.count, self.last, broken_end=broken_end
            )
            if damage.too_much(self.count):
                raise VideoError(self.path, f"is damaged: {damage.lost} of its {self.count} frames are lost")

    def _scan(self, fps: float | None) -> tuple[list[float | None], Iterator[av.Packet]]:
        """The stamps of all packets that are to be shown, and the packets still to decode."""
        packets, held, size = self.decoder.packets(), list[av.Packet](), 0
        for packet in packets:
            held.append(packet)
            if (size := size + packet.size) >= _HELD_BYTES:
                with opened(self.path) as again:
                    return self._stamps(Decoder(again, fps).packets()), chain(_emptying(held), packets)
        return self._stamps(held), _emptying(held)

    def _stamps(self, packets: Iterable[av.Packet]) -> list[float | None]:
        stamps: list[float | None] = []
        for number, packet in enumerate(packets):
            if not number or (packet.pts or 0) >= (self.last.pts or 0):
                self.last: av.Packet = packet
            if not packet.is_discard:
                stamps.append(self.decoder.stamp(number, packet))
        return stamps

    def _rate(self, stamps: list[float | None], shown: list[float | None]) -> float:
        known = np.array([stamp for stamp in stamps if stamp is not None])
        if not self.decoder.timed or len(known) < (1 - SAME_RATE) * len(stamps):  # MPEG stamps only some
            return self.decoder.stated[0]
        restarts = np.flatnonzero(np.diff(known) < -_MOST_REORDERED / self.decoder.stated[0]) + 1
        times = np.concatenate([np.sort(part) for part in np.split(known, restarts)])
        seen = [stamp for stamp in shown if stamp is not None]
        if len(seen) > 1 and (np.diff(np.searchsorted(np.unique(known), seen)) == 2).all():
            times = times[::2]  # each field of an interlaced picture has a packet of its own
        return rate_of(times, self.decoder.stated)

    def _timed(self, damage: Damage) -> Iterator[tuple[av.VideoFrame, float]]:
        return self._by_decoding(damage) if self.table is None else self._by_table(damage)

    def _by_decoding(self, damage: Damage) -> Iterator[tuple[av.VideoFrame, float]]:
        for number, (frame, stamp) in enumerate(mended(self._frames, 1 / self.fps)):
            time_s = stamp - self.origin_s if self.decoder.timed else number / self.fps
            self.decoder.note_damage(damage, frame, time_s)
            yield frame, time_s

    def _by_table(self, damage: Damage) -> Iterator[tuple[av.VideoFrame, float]]:
        coming: Stamped | None
        frame, _ = coming = next(self._frames)
        for stamp in self.table or ():
            while coming and (coming[1] is None or coming[1] < stamp):
                coming = next(self._frames, None)
            if coming and coming[1] == stamp:
                frame = coming[0]
                if self.decoder.is_damaged(frame):
                    damage.add(stamp - self.origin_s, lost=False)
            # Without an error, the encoder meant the picture to stay.
            elif self.decoder.failed and stamp not in self.decoder.unused:
                # Pictures that only built on a failed packet do not count against the file.
                damage.add(stamp - self.origin_s, lost=damage.lost < self.decoder.failed)
            yield frame, stamp - self.origin_s
        deque(self._frames, maxlen=0)  # the decoder must see the end

    def _deep_values(self) -> Iterator[np.ndarray]:
        with opened(self.path) as again:
            decoder = Decoder(again, None)
            yield from (self.display(frame) for frame, _ in decoder.frames(decoder.packets()))


def _table(
    stamps: list[float | None], shown: list[float | None], *, damaged: bool, begins_whole: bool
) -> list[float] | None:
    """The stamps of all pictures in order, given those of the first ``shown``; ``None`` if they are in doubt.

    A broadcast may have been joined in mid-flow, and then it is no damage that its first packets fail.
    """
    if None in stamps or None in shown:
        return None
    known = np.array(stamps, np.float64)
    order = known.argsort()
    gaps = np.diff(known[order])
    if len(gaps) and gaps.min() <= min(_CRAMMED * np.median(gaps), _CRAMMED_S):
        return None
    table: list[float] = [at for at in known[order].tolist() if at >= shown[0] or (damaged and begins_whole)]
    matched = [at for at in table if at in shown] if damaged else table[:_CHECKED_PICTURES]
    in_place = (np.abs(order - np.arange(len(order))) <= _MOST_REORDERED).all()
    return table if in_place and matched == shown else None


def _emptying[Item](items: list[Item]) -> Iterator[Item]:
    """Let go of each item as it is handed out."""
    items.reverse()
    while items:
        yield items.pop()
