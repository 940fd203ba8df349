# The bundled model, adapted to your own scans without labels, from its own surest predictions.
start_from: starter
self_training: true
steps: 500
batch: 4
crop: 384
learning_rate: 2e-3
dropout: 0.1
temperature: 1.6  # it learns from its own sure predictions, which makes it too confident
ground: [road, parking, sidewalk, other-ground, terrain]
augment:
  zoom: 0.4
  mix: 0.3
  height: 0.06
  sparse: 0.3
  noise: 0.04
  fog: 0.05
  no_intensity: 0.2
