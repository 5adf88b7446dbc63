_target_: action_mlp.data.modules.FolderDataModule
root: null           # one folder a class, a file of labels, or a list of those; null means the synthetic demo clips
test_root: null      # further clips, laid out alike, to test on instead of on folds
group_pattern: null  # a regular expression whose first bracket finds the group in a file name; none ignores groups
videos: null         # the folder under which videos are found by name; default: that of each file of labels
background: false    # true, or a class name: the recordings are fully labelled, so their gaps train that class
tiers: null          # use only these tiers (ELAN), categories (BORIS) or controls (Label Studio)
subjects: null
labels: null
merge: null          # {run: [trot, gallop]} makes two labels one
columns: null        # {label: Verb, ignore: [Clock]} says what a table's columns hold
fps: null            # the rate of videos that have none, such as folders of images
label_fps: null      # the rate at which Label Studio counted frames, if its export does not say
point_s: 1.0         # a point event becomes an interval of this length around it
