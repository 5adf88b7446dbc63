_target_: action_mlp.data.modules.KTHDataModule
root: ???            # holds person01_boxing_d1_uncomp.avi and the rest, in any folders
test_root: null      # further clips, laid out alike, to test on instead of on folds
group_pattern: null  # a regular expression whose first bracket finds the group in a file name; none ignores groups
annotations: null    # default: 00sequences.txt under root
