defaults:
  - _self_
  - data: folder
  - protocol: auto
  - pipeline: fast
  - logger: csv
  - experiment: null
  - override hydra/job_logging: none

out: runs/${now:%Y-%m-%d_%H-%M-%S}  # a sweep's jobs get the subfolders 0, 1, ...
overwrite: false       # true replaces the results in `out`
refit: true            # false skips the model that is fitted on all training clips
share_codebook: false  # true fits one label-free codebook on ALL clips, test clips too, for all folds
timelines: null        # whether to train and test timelines too; default: if the labels are intervals
cache: null            # default: action_mlp under $XDG_CACHE_HOME or ~/.cache
workers: null          # default: one a core, at most 8
batch_size: null       # clips that share each operator call; default: 1 on a CPU, 32 on a GPU
device: auto           # auto, cpu, cuda or cuda:N
seed: 0
fold: null             # run only this fold, counted from 0; `action-mlp merge` joins the folds
devices: 1             # above 1, so many processes a node share the extraction through Lightning's DDP
nodes: 1
job_cpus: null         # a cap on workers and threads; a parallel sweep sets it to each job's share

decision:
  _target_: action_mlp.model.decision.Decision
  familiarity:  # null never declines
    _target_: action_mlp.model.familiarity.Familiarity
    declined: 0.02  # the share of genuine clips that the model may take for something unknown

hydra:
  run:
    dir: ${out}
  sweep:
    dir: ${out}
    subdir: ${hydra.job.num}
  output_subdir: null
  callbacks:
    shared_work:
      _target_: action_mlp.experiment.sweeps.SharedWork
