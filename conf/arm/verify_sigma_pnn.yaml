# @package _global_
defaults:
  - override /model: sigma_pnn
  - override /algo: map

model:
  shared: 64
  private: 64
