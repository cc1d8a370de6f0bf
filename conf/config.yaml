defaults:
  - schema
  - data: demo
  # An option may bring its own defaults for the groups above it; later ones win.
  - init: lbg
  - algo: em
  - scorer: tnorm
  - augment: none
  - model: voiceprint
  - frontend: robust
  - implied  # by the other settings, such as the scorer of a trial list
  - engine: local
  - tracking: mlflow
  - _self_
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

hydra:
  # Microseconds keep runs that start together apart.
  run:
    dir: outputs/${now:%Y-%m-%d_%H-%M-%S_%f}
  sweep:
    dir: multirun/${now:%Y-%m-%d_%H-%M-%S_%f}
  callbacks:
    sweep:
      _target_: spkframe.runs.compose.SweepStart
