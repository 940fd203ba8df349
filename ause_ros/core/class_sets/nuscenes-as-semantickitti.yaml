# For `label_classes`: the raw ids of nuScenes-lidarseg (Caesar et al., 2020) on SemanticKITTI's classes.
# Ignored: noise, animals, strollers and the like, debris, cones, bicycle racks, emergency vehicles,
# other static objects and the ego vehicle.
ignored: [0, 1, 5, 7, 8, 10, 11, 12, 13, 19, 20, 29, 31]
classes:
  car: {ids: [17], colour: [100, 150, 245]}
  # nuScenes counts a rider as part of the two-wheeler.
  bicycle: {ids: [14], colour: [100, 230, 245], covers: [bicycle, bicyclist]}
  motorcycle: {ids: [21], colour: [30, 60, 150], covers: [motorcycle, motorcyclist]}
  truck: {ids: [23], colour: [80, 30, 180]}
  other-vehicle: {ids: [15, 16, 18, 22], colour: [0, 0, 255]}
  person: {ids: [2, 3, 4, 6], colour: [255, 30, 30]}
  road: {ids: [24], colour: [255, 0, 255], covers: [road, parking]}
  sidewalk: {ids: [26], colour: [75, 0, 75]}
  other-ground: {ids: [25], colour: [175, 0, 75]}
  manmade: {ids: [28], colour: [255, 200, 0], covers: [building, fence, pole, traffic-sign]}
  barrier: {ids: [9], colour: [255, 120, 50], covers: [fence]}
  vegetation: {ids: [30], colour: [0, 175, 0], covers: [vegetation, trunk]}
  terrain: {ids: [27], colour: [150, 240, 80]}
