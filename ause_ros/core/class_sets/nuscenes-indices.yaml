# The 16 benchmark classes of nuScenes-lidarseg (Caesar et al., 2020), numbered as its submissions are.
ignored: [0]
classes:
  barrier: {ids: [1], colour: [112, 128, 144]}
  bicycle: {ids: [2], colour: [220, 20, 60]}
  bus: {ids: [3], colour: [255, 69, 0]}
  car: {ids: [4], colour: [255, 158, 0]}
  construction-vehicle: {ids: [5], colour: [233, 150, 70]}
  motorcycle: {ids: [6], colour: [255, 61, 99]}
  pedestrian: {ids: [7], colour: [0, 0, 230]}
  traffic-cone: {ids: [8], colour: [47, 79, 79]}
  trailer: {ids: [9], colour: [255, 140, 0]}
  truck: {ids: [10], colour: [255, 99, 71]}
  driveable-surface: {ids: [11], colour: [0, 207, 191]}
  other-flat: {ids: [12], colour: [175, 0, 75]}
  sidewalk: {ids: [13], colour: [75, 0, 75]}
  terrain: {ids: [14], colour: [112, 180, 60]}
  manmade: {ids: [15], colour: [222, 184, 135]}
  vegetation: {ids: [16], colour: [0, 175, 0]}
