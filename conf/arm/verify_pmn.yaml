# @package _global_
defaults:
  - override /model: pmn
  - override /algo: map

model:
  kernels: 512
