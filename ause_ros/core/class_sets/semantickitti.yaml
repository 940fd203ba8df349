# The 19 benchmark classes of SemanticKITTI (Behley et al., 2019).
ignored: [0, 1, 52, 99]
classes:
  car: {ids: [10, 252], colour: [100, 150, 245]}
  bicycle: {ids: [11], colour: [100, 230, 245]}
  motorcycle: {ids: [15], colour: [30, 60, 150]}
  truck: {ids: [18, 258], colour: [80, 30, 180]}
  other-vehicle: {ids: [20, 13, 16, 256, 257, 259], colour: [0, 0, 255]}
  person: {ids: [30, 254], colour: [255, 30, 30]}
  bicyclist: {ids: [31, 253], colour: [255, 40, 200]}
  motorcyclist: {ids: [32, 255], colour: [150, 30, 90]}
  road: {ids: [40, 60], colour: [255, 0, 255]}
  parking: {ids: [44], colour: [255, 150, 255]}
  sidewalk: {ids: [48], colour: [75, 0, 75]}
  other-ground: {ids: [49], colour: [175, 0, 75]}
  building: {ids: [50], colour: [255, 200, 0]}
  fence: {ids: [51], colour: [255, 120, 50]}
  vegetation: {ids: [70], colour: [0, 175, 0]}
  trunk: {ids: [71], colour: [135, 60, 0]}
  terrain: {ids: [72], colour: [150, 240, 80]}
  pole: {ids: [80], colour: [255, 240, 150]}
  traffic-sign: {ids: [81], colour: [255, 0, 0]}
