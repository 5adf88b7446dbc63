from ._util.errors import InputError as InputError
from ._util.errors import VideoError as VideoError
from .core.clips import Clip as Clip
from .core.clips import Segment as Segment
from .io.video import read_video as read_video
from .io.video import write_video as write_video
from .model.decision import Prediction as Prediction
from .recognizer import ActionRecognizer as ActionRecognizer
