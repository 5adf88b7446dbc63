from .labelling import LabelledSegment as LabelledSegment
