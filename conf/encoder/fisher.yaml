_target_: action_mlp.encode.fisher_vectors.FisherVectors
terms: ${oc.select:terms,{motion:${vocabulary.source}}}
averaged: [pretrained]  # these terms need no mixture
components: 128
dimensions: 40
samples: 30000  # a channel
iterations: 8
time_weight: 1.2  # of how early or late a track comes in a short clip
