from .video import read_video as read_video
from .video import write_video as write_video
