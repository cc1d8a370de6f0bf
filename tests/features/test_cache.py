import json

from helpers import QUICK, spkframe, write_voice, write_voices


def test_the_cache_is_used_and_notices_changes(tmp_path):
    write_voices(tmp_path / "voices", ["a", "b"])

    def likelihood(*more):
        spkframe(
            "data.train=voices",
            "tracking=none",
            "hydra.run.dir=run",
            *QUICK,
            *more,
            cwd=tmp_path,
            env={"SPKFRAME_CACHE": "cache"},
        )
        files = {(file, file.stat().st_ino) for file in tmp_path.glob("cache/features/*.frames")}
        return json.loads((tmp_path / "run/metrics.json").read_text())["log_likelihood"], files

    first = likelihood()
    assert likelihood() == likelihood("data.cache=false") == first
    assert likelihood("frontend.cepstra=19")[0] != first[0]
    write_voice(tmp_path / "voices/a/0.wav", 7, 0)  # of the same size
    changed = likelihood()[0]
    assert first[0] != changed == likelihood("data.cache=false")[0]
