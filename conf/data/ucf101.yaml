_target_: action_mlp.data.modules.UCF101DataModule
root: ???            # holds the videos, in any folders
test_root: null      # further clips, laid out alike, to test on instead of on folds
group_pattern: null  # a regular expression whose first bracket finds the group in a file name; none ignores groups
annotations: null    # the folder of trainlist01.txt and testlist01.txt; default: root
split: 1             # 1, 2 or 3; published figures are the mean of the three
