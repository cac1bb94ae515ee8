import torch
from torch.testing import assert_close

from model.wavelets import haar, hfqe, high_frequency_energy, inverse_haar

BLOCK = torch.tensor([[[[1.0, 2.0], [3.0, 4.0]]]])


def test_the_bands_of_one_block():
    # LL = (1+2+3+4)/2, LH = (1+2-3-4)/2, HL = (1-2+3-4)/2, HH = (1-2-3+4)/2
    assert haar(BLOCK).flatten().tolist() == [5, -2, -1, 0]


def test_the_transform_keeps_energy_and_inverts():
    x = torch.randn(2, 3, 16, 8)
    assert_close(haar(x).norm(), x.norm())
    assert_close(inverse_haar(haar(x)), x)


def test_hfqe_is_a_high_pass_on_small_values():
    enhanced, kept = hfqe(BLOCK, 15)  # floor(5.5 / 15) = 0, so the mean of 2.5 goes
    assert_close(enhanced, BLOCK - 2.5)
    assert kept == 0


def test_hfqe_rounds_the_low_band_down():
    enhanced, kept = hfqe(BLOCK + 6, 15)  # LL = 17 becomes 15: each pixel loses 1
    assert_close(enhanced, BLOCK + 5)
    assert kept == 1


def test_flat_regions_have_no_high_frequency_energy():
    tokens = torch.full((1, 2, 16, 8), 9.0)
    tokens[0, 0, 0, 0] = 0
    energy = high_frequency_energy(tokens)[0]
    assert energy.argmax() == 0
    assert energy[4:].max() == 0
    assert high_frequency_energy(tokens, drop_low_band=False).min() > 0
