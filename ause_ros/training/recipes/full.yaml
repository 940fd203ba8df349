# For all 19,130 training scans of SemanticKITTI, on a GPU. NOT YET RUN: a starting point, not tuned.
# It sees each pixel about 50 times, and needs 15 GB of disk under --out.
steps: 120000
batch: 16
crop: 1024
learning_rate: 3e-3
dropout: 0.1
averaging: 0.02
workers: 12
checkpoint_every: 2000
validate_every: 20000
terms: "CC BY-NC-SA: non-commercial use only, as SemanticKITTI and KITTI require"
augment:
  zoom: 0.15
  height: 0.05
  intensity: 0.05
  sparse: 0.05
  paste: [bicycle, motorcycle, truck, other-vehicle, person, bicyclist, motorcyclist, pole, traffic-sign]
