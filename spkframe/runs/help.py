"""What `spkframe --help` says."""

from spkframe.contracts.registry import GROUPS, registry
from spkframe.training.options import CONF

USAGE = """\
spkframe tells who is speaking.

Train and evaluate:
  spkframe                                  a demonstration on synthetic voices
  spkframe data.train=voices/               a folder for each speaker
  spkframe data.train=a.csv data.test=b.csv model=pmn algo=gem model.kernels=64
  spkframe model=ivector data.train=others.csv data.trials=trials.txt
  spkframe -m model=gmm,pmn seed=0,1,2      a sweep
  spkframe +experiment=pmn_table2 data.train=a.csv
  spkframe -cp RUN/.hydra -cn config        a run again
  spkframe model=poe --help                 the keys of another option

Without training, on a pretrained network that is fetched once:
  spkframe new      MODEL                   an empty model to enrol into
  spkframe compare  A B                     the same person?
  spkframe embed    AUDIO... --out FILE
  spkframe diarise  AUDIO                   who spoke when
  spkframe group    AUDIO...                unlabelled files, by voice
  spkframe audit    CORPUS                  misfiled recordings

Use a model (each command has its own --help):
  spkframe identify MODEL AUDIO...
  spkframe verify   MODEL SPEAKER AUDIO...
  spkframe enrol    MODEL SPEAKER AUDIO...
  spkframe rename   MODEL OLD NEW
  spkframe remove   MODEL SPEAKER
  spkframe evaluate MODEL LIST              on a labelled corpus, or on trials
  spkframe info     MODEL
  spkframe plugins                          components, and which of them pair
  spkframe ui                               the MLflow dashboard
"""


def help_text(config: str) -> str:
    groups = {
        "data": ["demo", "librispeech"],
        **{group: list(registry().options[group]) for group in GROUPS},
        "tracking": ["mlflow", "none"],
        "+experiment": sorted(path.stem for path in (CONF / "experiment").glob("*.yaml")),
    }
    options = "".join(f"  {group}: {', '.join(names)}\n" for group, names in groups.items())
    sections = [
        USAGE,
        f"Options, chosen as GROUP=OPTION:\n{options}",
        "Keys, set as GROUP.KEY=VALUE:",
    ]
    return "\n".join([*sections, config])
