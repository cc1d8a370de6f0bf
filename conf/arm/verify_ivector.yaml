# @package _global_
defaults:
  - override /model: ivector

model:
  backend: plda
