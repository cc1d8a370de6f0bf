from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import fft

from spkframe_plugins.frontends import spectra
from spkframe_plugins.frontends.framing import Framing


@pytest.mark.parametrize("compiled", [True, False], ids=["fused", "arrays"])
@given(
    size=st.integers(40, 1100) | st.sampled_from([64, 512]),
    hop=st.integers(8, 200),
    count=st.integers(1, 140),
    pre_emphasis=st.floats(0, 1),
    on_power=st.integers(0, 5),
)
def test_any_shape_matches_scipy(compiled, size, hop, count, pre_emphasis, on_power):
    rng, framing = np.random.default_rng(size), Framing(16000, size, hop)
    run = rng.normal(0.5, size=size + count * hop - 1).astype(np.float32)
    window, bins = rng.uniform(0.1, 1, size), framing.fft_size // 2 + 1
    filters = rng.uniform(size=(5, bins)) * (rng.uniform(size=(5, bins)) < 0.3)
    with patch.object(spectra, "worth_compiling", lambda _: compiled):
        analysis = spectra.Analyser(framing, window, pre_emphasis, filters, on_power)(run)

    assert analysis.shape == (9, count)
    for index, found in enumerate(analysis.T):
        frame = run[index * hop :][:size].astype(float)
        centred = frame - frame.mean()
        emphasised = centred - pre_emphasis * np.r_[centred[0], centred[:-1]]
        magnitudes = abs(fft.rfft(emphasised * window, framing.fft_size)) / np.linalg.norm(window)
        outputs = [*filters[:on_power] @ magnitudes**2, *filters[on_power:] @ magnitudes]
        assert_allclose(found[spectra.FILTERED :], outputs, rtol=1e-4)
        means = [frame.mean(), frame.var(), (np.diff(frame) ** 2).sum() / size]
        assert_allclose(found[: spectra.CROSSINGS], means, rtol=1e-4, atol=1e-5)
        if abs(centred).min() > 1e-5:
            crossings = np.count_nonzero(np.diff(np.sign(centred)))
            assert found[spectra.CROSSINGS] * size == pytest.approx(crossings, abs=0.01)
