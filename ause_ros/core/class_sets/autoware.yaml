# Autoware's PointCloudClassification (autoware_core), the `class_id` of its segmented clouds.
ignored: [255]  # INVALID
classes:
  car: {ids: [0], colour: [100, 150, 245]}
  truck: {ids: [1], colour: [80, 30, 180]}
  bus: {ids: [2], colour: [0, 0, 255]}
  motorcycle: {ids: [3], colour: [30, 60, 150]}
  bicycle: {ids: [4], colour: [100, 230, 245]}
  pedestrian: {ids: [5], colour: [255, 30, 30]}
  animal: {ids: [6], colour: [135, 60, 0]}
  hazard: {ids: [7], colour: [255, 120, 50]}
  flat-surface: {ids: [8], colour: [255, 0, 255]}
  structure: {ids: [9], colour: [255, 200, 0]}
  vegetation: {ids: [10], colour: [0, 175, 0]}
  noise: {ids: [11], colour: [150, 150, 150]}
