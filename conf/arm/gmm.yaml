# @package _global_
defaults:
  - override /init: kmeans
  - override /model: gmm
  - override /algo: em
  - override /scorer: bayes

model:
  kernels: ${vars.size}
