# @package _global_
# The σPNN paper, Table 1: 32 kernels serve each speaker.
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
      model: gmm,spnn,sigma_pnn
      seed: range(3)
