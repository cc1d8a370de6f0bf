# @package _global_
defaults:
  - override /frontend: campplus
