# @package _global_
defaults:
  - override /init: random
  - override /model: poe
  - override /algo: cd
  - override /scorer: linear

model:
  experts: ${vars.size}
  estimate_z: false
