from .chain import Chain as Chain
from .decision import Decision as Decision
from .decision import Prediction as Prediction
from .familiarity import Familiarity as Familiarity
from .timeline_settings import TimelineSettings as TimelineSettings
