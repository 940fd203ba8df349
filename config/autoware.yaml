# The monitor on Autoware's PTv3 cloud: class_id, probability and entropy. Start it with
#   segmenter:=false predictions:=TOPIC params:=THIS_FILE
/**/monitor:
  ros__parameters:
    classes: autoware
    # Labels with other ids need `label_classes` too: see docs/sources.md.
    fields:
      label: class_id
      confidence: probability
      predictive: entropy
      model: ""
      data: 1-probability
