from .levels import resize as resize
from .levels import to_grey as to_grey
