# The bundled model's network, trained from scratch on the sources that you name.
architecture: beamunet
steps: 7000
batch: 4
crop: 384
loss_pixels: 3072
logit_samples: 4
learning_rate: 0.014
balance_after: 0.3333
dropout: 0.1
temperature: 1.15
ground: [road, parking, sidewalk, other-ground, terrain]
simulated: 12
projection.min_range: 1.0
terms: "CC BY-NC-SA: non-commercial use only, as SemanticKITTI and KITTI require"
augment:
  zoom: 0.4
  mix: 0
  pastes: 1.5
  height: 0.06
  intensity: 0.2
  sparse: 0.3
  noise: 0.04
  fog: 0.12
  no_intensity: 0.2
  kerb: [road, sidewalk, terrain]
  paste: [car, bicycle, motorcycle, truck, other-vehicle, person, bicyclist, motorcyclist, trunk, pole, traffic-sign]
