# For `label_classes`: the semantic tags of CARLA 0.9.14 and later on SemanticKITTI's classes.
# Ignored: None, Sky, Static, Dynamic, Other, Water, Bridge, RailTrack, Rock and Any.
ignored: [0, 11, 20, 21, 22, 23, 26, 27, 29, 255]
classes:
  car: {ids: [14], colour: [100, 150, 245]}
  # CARLA tags a rider and the two-wheeler apart, where SemanticKITTI's cyclist is both.
  bicycle: {ids: [19], colour: [100, 230, 245], covers: [bicycle, bicyclist]}
  motorcycle: {ids: [18], colour: [30, 60, 150], covers: [motorcycle, motorcyclist]}
  rider: {ids: [13], colour: [255, 40, 200], covers: [bicyclist, motorcyclist]}
  truck: {ids: [15], colour: [80, 30, 180]}
  other-vehicle: {ids: [16, 17], colour: [0, 0, 255]}
  person: {ids: [12], colour: [255, 30, 30]}
  road: {ids: [1, 24], colour: [255, 0, 255], covers: [road, parking]}
  sidewalk: {ids: [2], colour: [75, 0, 75]}
  other-ground: {ids: [25], colour: [175, 0, 75]}
  building: {ids: [3], colour: [255, 200, 0]}
  fence: {ids: [5, 4, 28], colour: [255, 120, 50]}
  vegetation: {ids: [9], colour: [0, 175, 0], covers: [vegetation, trunk]}
  terrain: {ids: [10], colour: [150, 240, 80]}
  pole: {ids: [6], colour: [255, 240, 150]}
  traffic-sign: {ids: [8, 7], colour: [255, 0, 0]}
