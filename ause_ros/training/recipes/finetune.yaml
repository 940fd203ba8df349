# The starter, adapted to your own labelled scans. Set classes and sensor.preset to suit them.
start_from: starter
steps: 600
learning_rate: 4e-3
augment:
  sparse: 0
