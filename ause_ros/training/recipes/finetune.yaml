# The bundled model, adapted to your own labelled scans. Set classes or label_classes to suit them.
start_from: starter
steps: 600
batch: 4
crop: 384
learning_rate: 4e-3
dropout: 0.1
ground: [road, parking, sidewalk, other-ground, terrain]
augment:
  mix: 0
  height: 0.06
  sparse: 0
  fog: 0.05
  no_intensity: 0.05
