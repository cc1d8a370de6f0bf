# @package _global_
# The PoE paper's open question: whether the start, or contrastive divergence, holds the PoE back.
defaults:
  - override /frontend: poe_paper
  - override /init: random
  - override /model: poe
  - override /algo: cd
  - override /scorer: bayes
  - override /augment: none
  - override /engine: local

data:
  min_speakers: 2
open_set:
  false_accept: null

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      init: random,kmeans,lbg
      algo.max_iter: 60,300
      algo.k: 1,3
      seed: range(3)
