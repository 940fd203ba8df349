# The usual settings, at their defaults. docs/settings.md lists them all.
# `ause evaluate --params` and `ause demo --params` read this file too.
/**/segmenter:
  ros__parameters:
    model: ""  # the bundled model
    device: auto
    mc_samples: 30
    logit_samples: 10
    seed: 0
    latency_budget: 0.0  # seconds; fewer dropout passes are used to stay under it. 0: no limit
    sensor:
      frame: ""  # the sensor's TF frame, if the clouds come in another

/**/monitor:
  ros__parameters:
    classes: semantickitti  # or a class set, or the model file
    out: ""  # a folder for the report
    baseline: ""  # a healthy run's report.json, to warn of drift
    window: 100
    findings:
      threshold: 0.2
      min_points: 10
