# @package _global_
defaults:
  - override /model: sigma_pnn

model:
  shared: ${times_speakers:16}
