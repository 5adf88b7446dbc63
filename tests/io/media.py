"""Writing videos in ways that ``write_video`` does not."""

from fractions import Fraction

import av
import numpy as np


def write(path, frames, codec="h264", *, pixels="yuv420p", stamps=None, sound_s=0, muxer=None, change=None):
    """``(T, H, W, 3)`` frames at a stated 25 a second. Stamps are in milliseconds."""
    with av.open(str(path), "w", options=muxer) as container:
        stream = container.add_stream(
            codec, rate=25, options={"preset": "ultrafast"} if codec == "h264" else {}
        )
        stream.cctx.height, stream.cctx.width, stream.cctx.pix_fmt = *frames.shape[1:3], pixels
        sound = container.add_stream("aac", rate=8000) if sound_s else None
        if stamps:
            stream.cctx.time_base = Fraction(1, 1000)
        if change:
            change(stream)
        for i, image in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), "rgb24")
            if stamps:
                frame.pts, frame.time_base = stamps[i], Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
        if sound:
            add_silence(container, sound, sound_s)
    return path


def add_silence(container, stream, seconds):
    silence = av.AudioFrame.from_ndarray(np.zeros((1, round(8000 * seconds)), np.int16), "s16", "mono")
    silence.sample_rate, silence.pts = 8000, 0
    container.mux([*stream.encode(silence), *stream.encode()])


def greys(count):
    """Flat frames that ``frame_numbers`` reads back as their numbers, up to 31."""
    return np.arange(count, dtype=np.uint8).reshape(-1, 1, 1, 1) * np.full((16, 24, 3), 8, np.uint8)


def remuxed(source, target, change):
    """A copy with ``change(number, packet)`` done to each packet; one for which it is true is left out."""
    with av.open(str(source)) as original, av.open(str(target), "w") as copy:
        stream = copy.add_stream_from_template(original.streams.video[0])
        for number, packet in enumerate(original.demux(video=0)):
            if packet.size and not change(number, packet):
                packet.stream = stream
                copy.mux(packet)
    return target
