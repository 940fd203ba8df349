# The bundled model:  ause train SEMANTICKITTI_SAMPLE --recipe starter --out DIR
steps: 4000
learning_rate: 8e-3
simulated: 12
terms: "CC BY-NC-SA: non-commercial use only, as SemanticKITTI and KITTI require"
augment:
  paste: [car, bicycle, motorcycle, truck, other-vehicle, person, bicyclist, motorcyclist, fence, trunk, pole, traffic-sign]
