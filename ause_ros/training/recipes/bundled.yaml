# The bundled model. SOURCE is the folder that holds the data sets below; docs/model-card.md says
# what they are, and how these settings were chosen.
architecture: beamunet
steps: 18000
checkpoint_every: 1000
batch: 4
crop: 384
loss_pixels: 3072
logit_samples: 4
learning_rate: 0.014
balance_after: 0.3333
dropout: 0.1
temperature: 1.15
ground: [road, parking, sidewalk, other-ground, terrain]
simulated: 160
projection.min_range: 1.0
terms: "CC BY-NC-SA: non-commercial use only, as SemanticKITTI, KITTI, KITTI-360, nuScenes and MCD require"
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
sources:
  - {path: semantickitti, share: 3.5}
  - {path: kitti360-a, label_classes: kitti360-as-semantickitti, share: 2}
  - {path: "nuscenes-000[2456]", label_classes: nuscenes-as-semantickitti, share: 3, sensor: {min_range: 2.2}}
  - {path: mcd-a, label_classes: mcd-as-semantickitti, share: 1}
  - {path: kitti-boxes, leave_out: [64, 101], share: 0.3}
