_target_: lightning.pytorch.loggers.TensorBoardLogger
_partial_: true
name: logs
default_hp_metric: false
