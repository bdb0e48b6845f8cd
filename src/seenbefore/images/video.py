"""Read frames from a clip, as a player shows them."""

import math
import re
from collections.abc import Generator, Iterator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from seenbefore.errors import ImageError, SeenBeforeError, TooLarge
from seenbefore.extras import require
from seenbefore.files import open_input
from seenbefore.wording import count

if TYPE_CHECKING:
    from av import VideoFrame
    from av.container import InputContainer
    from av.video.stream import VideoStream

# FFmpeg goes by a file's content, and a playlist would lead it to other files and to the network.
CONTAINERS = {"format_whitelist": "mov,avi,matroska"}
MOST_PIXELS = 40_000_000  # 8K has 33 million
DECIMALS = 3  # of a frame's time
SEEK_EARLY = 3  # seconds; a seek may land past frames that are shown before its key frame
LOST_SECONDS = 2  # a clip that ends so much earlier than it says is cut short


def frames(
    clip: Path, rate: float, start: float = 0
) -> Generator[tuple[float, Image.Image], None, None]:
    """About `rate` a second, each with its time in seconds. Raises ImageError, even part way."""
    try:
        require("video")
    except SeenBeforeError as error:
        raise ImageError(f"a clip, not read: {error}") from None
    import av

    try:
        with open_input(clip) as file, av.open(file, "r", options=CONTAINERS) as container:
            if not isinstance(stream := container.streams.best("video"), av.VideoStream):
                raise ImageError("the clip has no pictures")
            if stream.codec_context is None:
                raise ImageError("the clip's codec cannot be read")
            if stream.codec_context.width * stream.codec_context.height > MOST_PIXELS:
                raise TooLarge(f"too large: frames of over {MOST_PIXELS // 10**6} megapixels")
            yield from _sampled(container, stream, rate, start)
    except (OSError, av.FFmpegError) as error:
        unopened = isinstance(error, OSError) and not isinstance(error, av.FFmpegError)
        cause = error.strerror or str(error)
        raise ImageError(cause if unopened else f"damaged clip, or no clip: {cause}") from None


def frame_at(clip: Path, time: float) -> Image.Image:
    """The one that `frames` gave that time."""
    with closing(frames(clip, 1, time)) as later:
        for _, image in later:
            return image
    raise ImageError(f"the clip has no frame at {time} s")


def _sampled(
    container: "InputContainer", stream: "VideoStream", rate: float, start: float
) -> Iterator[tuple[float, Image.Image]]:
    from av import InvalidDataError

    tick, step = float(stream.time_base or 1), 1 / float(stream.guessed_rate or 25)
    first, due, time, damaged = stream.start_time or 0, start, -math.inf, 0
    stream.codec_context.thread_type = "AUTO"
    if start > SEEK_EARLY:
        container.seek(first + int((start - SEEK_EARLY) / tick), stream=stream)
    for packet in container.demux(stream):
        try:
            decoded = packet.decode()
        except InvalidDataError:
            decoded, damaged = [], damaged + 1
        for frame in decoded:
            time = max(0, time + step) if frame.pts is None else (frame.pts - first) * tick
            if (seconds := round(time, DECIMALS)) >= due:
                due = round((math.floor((seconds + 10**-DECIMALS) * rate) + 1) / rate, DECIMALS)
                yield seconds, _as_shown(frame, float(stream.sample_aspect_ratio or 1))
    if time < 0:
        raise ImageError("damaged clip: it has no frame that can be read")
    if time + step + LOST_SECONDS < _stated_seconds(container, stream):
        raise ImageError(f"damaged clip: cut short after {time:.1f} s")
    if damaged:
        raise ImageError(f"damaged clip: {count(damaged, 'frame')} could not be read")


def _stated_seconds(container: "InputContainer", stream: "VideoStream") -> float:
    """For an AVI that is cut short, FFmpeg shortens the duration and not the number of frames."""
    if clock := re.fullmatch(r"(\d+):(\d+):(\d+\.?\d*)", stream.metadata.get("DURATION", "")):
        ends = 3600 * int(clock[1]) + 60 * int(clock[2]) + float(clock[3])  # Matroska's
        return ends - float((stream.start_time or 0) * (stream.time_base or 0))
    ticks = stream.frames if container.format.name == "avi" else stream.duration
    return float((ticks or 0) * (stream.time_base or 0))


def _as_shown(frame: "VideoFrame", pixel_aspect: float) -> Image.Image:
    pixels = frame.to_ndarray(format="rgb24", width=max(1, round(frame.width * pixel_aspect)))
    if matrix := frame.side_data.get("DISPLAYMATRIX"):
        # A stored (x, y) is shown at (a x + c y, b x + d y).
        (a, b), (c, d) = np.frombuffer(bytes(matrix), np.int32).reshape(3, 3)[:2, :2]
        if abs(b) > abs(a):
            pixels, a, d = pixels.swapaxes(0, 1), c, b
        pixels = pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]
    return Image.fromarray(pixels)
