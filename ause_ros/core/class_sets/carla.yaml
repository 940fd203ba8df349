# The semantic tags of CARLA 0.9.14 and later (CityObjectLabel), the `ObjTag` of its semantic LiDAR.
ignored: [0, 11, 22, 255]  # None, Sky, Other, Any
classes:
  road: {ids: [1], colour: [128, 64, 128]}
  sidewalk: {ids: [2], colour: [244, 35, 232]}
  building: {ids: [3], colour: [70, 70, 70]}
  wall: {ids: [4], colour: [102, 102, 156]}
  fence: {ids: [5], colour: [190, 153, 153]}
  pole: {ids: [6], colour: [153, 153, 153]}
  traffic-light: {ids: [7], colour: [250, 170, 30]}
  traffic-sign: {ids: [8], colour: [220, 220, 0]}
  vegetation: {ids: [9], colour: [107, 142, 35]}
  terrain: {ids: [10], colour: [152, 251, 152]}
  pedestrian: {ids: [12], colour: [220, 20, 60]}
  rider: {ids: [13], colour: [255, 0, 0]}
  car: {ids: [14], colour: [0, 0, 142]}
  truck: {ids: [15], colour: [0, 0, 70]}
  bus: {ids: [16], colour: [0, 60, 100]}
  train: {ids: [17], colour: [0, 80, 100]}
  motorcycle: {ids: [18], colour: [0, 0, 230]}
  bicycle: {ids: [19], colour: [119, 11, 32]}
  static: {ids: [20], colour: [110, 190, 160]}
  dynamic: {ids: [21], colour: [170, 120, 50]}
  water: {ids: [23], colour: [45, 60, 150]}
  road-line: {ids: [24], colour: [157, 234, 50]}
  ground: {ids: [25], colour: [81, 0, 81]}
  bridge: {ids: [26], colour: [150, 100, 100]}
  rail-track: {ids: [27], colour: [230, 150, 140]}
  guard-rail: {ids: [28], colour: [180, 165, 180]}
  rock: {ids: [29], colour: [180, 130, 70]}
