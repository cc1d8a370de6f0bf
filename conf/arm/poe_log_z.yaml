# @package _global_
defaults:
  - override /init: random
  - override /model: poe
  - override /algo: cd
  - override /scorer: bayes

model:
  experts: ${vars.size}
