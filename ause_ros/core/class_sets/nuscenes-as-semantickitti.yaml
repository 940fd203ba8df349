# For `label_classes`: nuScenes-lidarseg ids under SemanticKITTI's class names.
# nuScenes counts poles, signs and fences as manmade, trunks as vegetation and parking as road,
# so predicting those classes scores as wrong.
ignored: [0, 1, 5, 7, 8, 10, 11, 12, 13, 19, 20, 29, 31]
classes:
  car: {ids: [17], colour: [100, 150, 245]}
  bicycle: {ids: [14], colour: [100, 230, 245]}
  motorcycle: {ids: [21], colour: [30, 60, 150]}
  truck: {ids: [23], colour: [80, 30, 180]}
  other-vehicle: {ids: [15, 16, 18, 22], colour: [0, 0, 255]}
  person: {ids: [2, 3, 4, 6], colour: [255, 30, 30]}
  road: {ids: [24], colour: [255, 0, 255]}
  sidewalk: {ids: [26], colour: [75, 0, 75]}
  other-ground: {ids: [25], colour: [175, 0, 75]}
  building: {ids: [28], colour: [255, 200, 0]}
  fence: {ids: [9], colour: [255, 120, 50]}
  vegetation: {ids: [30], colour: [0, 175, 0]}
  terrain: {ids: [27], colour: [150, 240, 80]}
