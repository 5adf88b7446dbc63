# Any Lightning logger that takes save_dir will do; it is given the run folder.
_target_: lightning.pytorch.loggers.CSVLogger
_partial_: true
name: logs
