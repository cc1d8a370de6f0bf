# @package _global_
# σ, β_max and the two readings of β_max.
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
      model.beta_rule: weights,kernels
      model.sigma: 0.1,1,10
      model.beta_max: 0.1,0.3,0.5,0.7,0.9,1
      seed: range(3)
