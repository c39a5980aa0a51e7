"""The general kernels give the right answers at either wave width."""

import pytest

from building import ROOT
from cards import Card

REDUCTION = "encode/squares.cuh"
ROWS_OF_MANY_WAVES = "small::a_norm_is_summed_over_several_waves"


@pytest.mark.parametrize("wave", [32, 64])
def test_conformance_passes(outcomes, wave):
    failures = [f"{each.test}\n{each.output}" for each in outcomes(wave) if not each.passed]
    assert not failures, "\n\n".join(failures)


@pytest.mark.parametrize("wave", [32, 64])
def test_every_general_kernel_runs(build, outcomes, wave):
    launched = {launch.kernel for each in outcomes(wave) for launch in each.launches}
    assert launched == set(build.targets["gfx942"])


@pytest.mark.parametrize("wave", [32, 64])
def test_a_reduction_that_shifts_by_5_is_right_only_in_waves_of_32(build, wave):
    source = (ROOT / "kernels" / REDUCTION).read_text()
    edited = source.replace("wave = threadIdx.x / kWave", "wave = threadIdx.x >> 5")
    assert edited != source
    card = Card(build, wave, only="amplitude_*", edits={REDUCTION: edited})
    (outcome,) = card.run([ROWS_OF_MANY_WAVES])
    assert outcome.passed if wave == 32 else "cases failed on hip" in outcome.output, outcome.output
