"""Reading and writing videos, under the names that the data modules' users know."""

from action_mlp.core.clips import Clip
from action_mlp.io.video import VIDEO_SUFFIXES, decode, read_video, write_video

__all__ = ["VIDEO_SUFFIXES", "Clip", "decode", "read_video", "write_video"]
