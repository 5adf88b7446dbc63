# classifier.weights in pipeline=midlevel. 0 switches a term off; one that is not computed is ignored.
global: 1.0
unary: 0.5
pair: 0.5
response: 0.05
appearance: 0.5
layout: 2.0
limbs: 1.0
pretrained: 2.0
