# For `label_classes`: the ids of KITTI-360 (Liao, Xie and Geiger, 2022) on SemanticKITTI's classes.
# Ignored: the void ids, rail tracks, bridges, tunnels, pole groups, stops, bins, vending machines,
# boxes and the three unknown classes.
ignored: [0, 1, 2, 3, 4, 5, 10, 15, 16, 18, 36, 39, 40, 41, 42, 43, 44, 65535]
classes:
  car: {ids: [26], colour: [100, 150, 245]}
  # KITTI-360 labels a rider and the two-wheeler apart, where SemanticKITTI's cyclist is both.
  bicycle: {ids: [33], colour: [100, 230, 245], covers: [bicycle, bicyclist]}
  motorcycle: {ids: [32], colour: [30, 60, 150], covers: [motorcycle, motorcyclist]}
  rider: {ids: [25], colour: [255, 40, 200], covers: [bicyclist, motorcyclist]}
  truck: {ids: [27], colour: [80, 30, 180]}
  other-vehicle: {ids: [28, 29, 30, 31], colour: [0, 0, 255]}
  person: {ids: [24], colour: [255, 30, 30]}
  road: {ids: [7], colour: [255, 0, 255]}
  parking: {ids: [9], colour: [255, 150, 255]}
  sidewalk: {ids: [8], colour: [75, 0, 75]}
  other-ground: {ids: [6], colour: [175, 0, 75]}
  building: {ids: [11, 34], colour: [255, 200, 0]}
  # With free-standing walls, guard rails and gates, as in SemanticKITTI.
  fence: {ids: [13, 12, 14, 35], colour: [255, 120, 50]}
  vegetation: {ids: [21], colour: [0, 175, 0], covers: [vegetation, trunk]}
  terrain: {ids: [22], colour: [150, 240, 80]}
  pole: {ids: [17, 37, 38], colour: [255, 240, 150]}
  traffic-sign: {ids: [20, 19], colour: [255, 0, 0]}
