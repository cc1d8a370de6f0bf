# @package _global_
defaults:
  - override /model: spnn

model:
  kernels: ${times_speakers:32}
