# The usual settings, at their defaults. docs/settings.md lists them all.
# `ause evaluate --params` and `ause demo --params` read this file too.
/**/segmenter:
  ros__parameters:
    model: ""  # the bundled starter
    device: auto
    mc_samples: 30
    logit_samples: 10
    seed: 0
    latency_budget: 0.0  # seconds a scan; 0 keeps T as it is
    sensor:
      preset: none  # such as vlp16, hdl32e, pandar64 or os1
      height: 0.0  # metres above the ground; 0 is as in training, 1.73

/**/monitor:
  ros__parameters:
    classes: semantickitti  # or a class set, or the model file
    out: ""  # a folder for the report
    baseline: ""  # a healthy run's report.json, to warn of drift
    window: 100
    pairing:
      tolerance: 0.0
    findings:
      threshold: 0.2
      min_points: 10
