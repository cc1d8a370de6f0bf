# @package _global_
# The PoE paper, Figure 1: GMM and PoE by size, with and without the linear network, and with log Z.
# Each arm, in conf/arm, names the other groups.
defaults:
  - override /frontend: poe_paper
  - override /augment: none
  - override /engine: local

data:
  min_speakers: 2
vars:
  size: 25
open_set:
  false_accept: null

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      +arm: gmm,gmm_linear,poe_raw,poe_linear,poe_log_z
      vars.size: 10,25,50,100
      seed: range(3)
