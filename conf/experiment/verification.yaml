# @package _global_
# The papers' models, i-vectors and a network on one list. Give data.train and data.trials.
# Each arm, in conf/arm, names the other groups.
data:
  trials: ""  # refused unless it is given; ??? would leave the default, null

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      +arm: verify_gmm_ubm,verify_pmn,verify_sigma_pnn,verify_voiceprint,verify_ivector,verify_campplus
