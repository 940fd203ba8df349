# For `ause experiment`: a narrow SalsaNext with σ and all its dropout, and the paper's loss alone.
# The steps suit a few dozen scans and a CPU. For the full data set, raise steps and width.
architecture: salsanext
width: 8
lovasz: 0
steps: 700
batch: 4
crop: 256
learning_rate: 8e-3
terms: "CC BY-NC-SA: non-commercial use only, as SemanticKITTI and KITTI require"
