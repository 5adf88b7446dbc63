_target_: action_mlp.data.modules.FolderDataModule
root: null           # one folder a class, or a manifest file; null means the synthetic demo clips
test_root: null      # further clips, laid out alike, to test on instead of on folds
group_pattern: null  # a regular expression whose first bracket finds the group in a file name; none ignores groups
videos: null         # where a manifest's relative paths start; default: at the manifest
background: false    # true, or a class name: the gaps between a manifest's intervals train a class of other movement
