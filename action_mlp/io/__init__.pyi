from .clock import Clock as Clock
from .video import decode as decode
from .video import read_video as read_video
from .writing import write_video as write_video
