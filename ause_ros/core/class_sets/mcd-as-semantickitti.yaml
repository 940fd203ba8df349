# For `label_classes`: the ids of MCD (Nguyen et al., 2024) on SemanticKITTI's classes.
# Ignored: noise, chairs, cliffs, containers, hydrants, "other", shelters, stairs, other structures,
# cones and bins.
ignored: [11, 3, 4, 5, 8, 12, 17, 19, 20, 21, 23]
classes:
  vehicle: {ids: [28, 26, 27], colour: [100, 150, 245], covers: [car, truck, other-vehicle]}
  two-wheeler: {ids: [1], colour: [100, 230, 245], covers: [bicycle, motorcycle, bicyclist, motorcyclist]}
  person: {ids: [14], colour: [255, 30, 30]}
  road: {ids: [16, 10], colour: [255, 0, 255]}
  parking: {ids: [13], colour: [255, 150, 255]}
  sidewalk: {ids: [18, 6], colour: [75, 0, 75]}
  building: {ids: [2], colour: [255, 200, 0]}
  fence: {ids: [7, 0], colour: [255, 120, 50]}
  # MCD labels lawns as vegetation.
  vegetation: {ids: [25], colour: [0, 175, 0], covers: [vegetation, terrain]}
  trunk: {ids: [24], colour: [135, 60, 0]}
  pole: {ids: [15], colour: [255, 240, 150]}
  traffic-sign: {ids: [22, 9], colour: [255, 0, 0]}
