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
  help:
    app_name: spkframe
    template: |
      spkframe tells who is speaking.

      Train and evaluate:
        spkframe                                      a demonstration on synthetic voices
        spkframe data.train=voices/                   a folder for each speaker
        spkframe data.train=a.csv data.test=b.csv model=pmn algo=gem model.kernels=64
        spkframe -m model=gmm,pmn seed=0,1,2          a sweep
        spkframe +experiment=pmn_table2 data.train=a.csv
        spkframe model=poe --help                     the keys of other options

      Use a model (each command has its own --help):
        spkframe identify MODEL AUDIO...
        spkframe verify   MODEL SPEAKER AUDIO...
        spkframe enrol    MODEL SPEAKER AUDIO...
        spkframe remove   MODEL SPEAKER
        spkframe info     MODEL
        spkframe plugins                              components, and which of them pair
        spkframe ui                                   the MLflow dashboard

      Options, chosen as GROUP=OPTION:

      $APP_CONFIG_GROUPS
      Keys, set as KEY.SUBKEY=VALUE:

      $CONFIG
