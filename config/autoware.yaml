# The monitor on Autoware's PTv3 cloud: class_id, probability and entropy. Start it with
#   segmenter:=false predictions:=TOPIC params:=THIS_FILE
/**/monitor:
  ros__parameters:
    # Your own class set: the network's classes under their class_id, and `ignored: [255]`.
    classes: /path/to/classes.yaml
    fields:
      label: class_id
      confidence: probability
      predictive: entropy
      model: ""
      data: 1-probability
