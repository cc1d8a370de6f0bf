# @package _global_
# The PMN report, Figures 2 to 7: L and ΔQ of EM and GEM from one start.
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
algo:
  max_iter: 50
  tol: 0
open_set:
  false_accept: null

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      data.max_speakers: 40,50,60
      algo: em,gem
      seed: range(3)
