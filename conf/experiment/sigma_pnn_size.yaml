# @package _global_
# The σPNN paper, third experiment: the smallest network that matches the PNN (0 shared, 32 private).
defaults:
  - override /frontend: sigma_pnn_paper
  - override /init: lbg
  - override /model: sigma_pnn
  - override /algo: em
  - override /scorer: bayes
  - override /augment: none
  - override /engine: local

data:
  same_session_test: true
  min_sessions: 2
  min_speakers: 2
open_set:
  false_accept: null

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model.shared: 0,16,64,256
      model.private: 4,8,16,32
      seed: range(3)
