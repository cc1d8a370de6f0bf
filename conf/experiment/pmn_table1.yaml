# @package _global_
# The PMN report, Table 1: accuracy by number of speakers, with 32 kernels.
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
open_set:
  false_accept: null

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      data.max_speakers: 40,50,60
      algo: em,gem
      seed: range(3)
