# @package _global_
defaults:
  - override /model: gmm
  - override /algo: map

model:
  kernels: 128
