# @package _global_
# The PMN report, Table 2: accuracy by number of kernels, with 50 speakers.
defaults:
  - override /frontend: pmn_paper
  - override /init: lbg
  - override /model: pmn
  - override /algo: gem
  - override /scorer: bayes
  - override /augment: none
  - override /engine: local

data:
  folds: 5
  min_sessions: 5
  min_speakers: ${data.max_speakers}
  max_speakers: 50
open_set:
  false_accept: null

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model.kernels: 32,64,128
      algo: em,gem
      seed: range(3)
