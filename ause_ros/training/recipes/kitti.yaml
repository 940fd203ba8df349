# A small network with a fixed projection, for a few dozen scans of an HDL-64E.
steps: 7000
learning_rate: 8e-3
dropout: 0.15
simulated: 12
temperature: 1.25
terms: "CC BY-NC-SA: non-commercial use only, as SemanticKITTI and KITTI require"
augment:
  zoom: 0.5
  mix: 0.35
  height: 0.08
  intensity: 0.1
  sparse: 0.08
  kerb: [road, sidewalk]
  paste: [car, bicycle, motorcycle, truck, other-vehicle, person, bicyclist, motorcyclist, trunk, pole, traffic-sign, fence]
