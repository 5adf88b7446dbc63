_target_: action_mlp.data.modules.MPIICookingDataModule
root: ???            # holds s08-d02-cam-002.avi and the rest, in any folders
test_root: null      # further clips, laid out alike, to test on instead of on folds
group_pattern: null  # a regular expression whose first bracket finds the group in a file name; none ignores groups
annotations: null    # default: detectionGroundtruth-1-0.csv under root
background: false    # true adds background activity as a 65th class
min_frames: 16       # shorter segments are widened to this; a trajectory needs 16
