_target_: action_mlp.data.modules.UCF11DataModule
root: ???            # holds the eleven class folders, of either release
test_root: null      # further clips, laid out alike, to test on instead of on folds
group_pattern: null  # a regular expression whose first bracket finds the group in a file name; none ignores groups
subset: true         # the original study's 1,168 clips; false uses all 1,600
