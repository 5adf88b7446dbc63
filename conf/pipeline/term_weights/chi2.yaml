# classifier.weights in pipeline=midlevel. 0 switches a term off; one that is not computed is ignored.
global: 1.0
unary: 0.25
pair: 0.25
response: 0.05
appearance: 0.25
layout: 1.0
limbs: 0.5
pretrained: 1.0
