defaults:
  - schema
  - data: demo
  - frontend: robust
  - init: lbg
  - algo: em  # a model replaces this with its own default
  - model: voiceprint
  - scorer: tnorm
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
