# @package _global_
defaults:
  - override /init: kmeans
  - override /model: gmm
  - override /algo: em
  - override /scorer: linear

model:
  kernels: ${vars.size}
