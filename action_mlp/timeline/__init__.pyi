from .budget import summarize as summarize
from .labelling import LabelledSegment as LabelledSegment
from .live import Event as Event
