# The 16 benchmark classes of nuScenes-lidarseg (Caesar et al., 2020), by their raw ids.
ignored: [0, 1, 5, 7, 8, 10, 11, 13, 19, 20, 29, 31]
classes:
  barrier: {ids: [9], colour: [112, 128, 144]}
  bicycle: {ids: [14], colour: [220, 20, 60]}
  bus: {ids: [16, 15], colour: [255, 69, 0]}
  car: {ids: [17], colour: [255, 158, 0]}
  construction-vehicle: {ids: [18], colour: [233, 150, 70]}
  motorcycle: {ids: [21], colour: [255, 61, 99]}
  pedestrian: {ids: [2, 3, 4, 6], colour: [0, 0, 230]}
  traffic-cone: {ids: [12], colour: [47, 79, 79]}
  trailer: {ids: [22], colour: [255, 140, 0]}
  truck: {ids: [23], colour: [255, 99, 71]}
  driveable-surface: {ids: [24], colour: [0, 207, 191]}
  other-flat: {ids: [25], colour: [175, 0, 75]}
  sidewalk: {ids: [26], colour: [75, 0, 75]}
  terrain: {ids: [27], colour: [112, 180, 60]}
  manmade: {ids: [28], colour: [222, 184, 135]}
  vegetation: {ids: [30], colour: [0, 175, 0]}
