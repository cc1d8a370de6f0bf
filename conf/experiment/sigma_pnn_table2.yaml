# @package _global_
# The σPNN paper, Table 2: networks of one size, 32 kernels for each speaker in all.
# Each arm, in conf/arm, names the other groups.
defaults:
  - override /frontend: sigma_pnn_paper
  - override /init: lbg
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
      +arm: pnn,spnn_same_size,sigma_pnn_same_size
      seed: range(3)
