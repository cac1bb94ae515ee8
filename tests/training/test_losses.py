from math import e, log

import torch
from pytest import approx
from torch import tensor

from training.batches import Targets
from training.corpus import UNLABELLED
from training.losses.detection import BACKGROUND, SKIPPED, detection_loss, match, sample
from training.losses.identity import Memory, classification_loss, pair_loss, triplet_loss
from training.losses.reid import select_tokens

X, Y = [1.0, 0.0], [0.0, 1.0]


def memory(rows, labels, identities=2, queue=1):
    table = Memory(identities, queue, len(rows[0]), 2, momentum=0.5)
    table.update(tensor(rows), tensor(labels))
    return table


def test_detection_loss():
    deltas = tensor([[0.5, 0, 0, 3], [9, 9, 9, 9]])
    loss = detection_loss(torch.zeros(2), deltas, tensor([True, False]), torch.zeros(1, 4), 1.0)
    assert loss.classes == approx(log(2))
    assert loss.boxes == approx((0.5**2 / 2 + 2.5) / 2)  # the background's deltas do not count


def test_matching_by_overlap():
    targets = Targets(tensor([[0.0, 0, 10, 10]]), tensor([0]), tensor([[50.0, 0, 90, 40]]))
    boxes = tensor([[0.0, 0, 10, 8], [0, 0, 10, 5], [0, 0, 10, 2], [60, 0, 70, 10]])
    assert match(boxes, targets, 0.3, 0.7).tolist() == [0, SKIPPED, BACKGROUND, SKIPPED]
    assert match(boxes[1:3], targets, 0.3, 0.7, rescue=True).tolist() == [0, BACKGROUND]


def test_sampling_limits_the_positives():
    matches = tensor([0] * 10 + [BACKGROUND] * 10 + [SKIPPED] * 10)
    assert matches[sample(matches, 8, 0.25)].tolist() == [0] * 2 + [BACKGROUND] * 6


def test_oim_counts_the_table_and_the_queue():
    table = memory([[X], [Y], [Y]], [0, 1, UNLABELLED])
    assert table.loss(tensor([[X]]), tensor([0]), 2) == approx(-log(e**2 / (e**2 + 1 + 1)))


def test_a_first_sample_is_copied_in_and_adds_no_loss():
    table = memory([[X]], [0])
    assert table.rows[0, 0].tolist() == X
    assert table.loss(tensor([[X], [Y]]), tensor([1, UNLABELLED]), 30) == 0


def test_a_row_moves_half_way_and_the_queue_forgets_the_oldest():
    table = memory([[X], [Y], [X], [Y]], [0, 0, UNLABELLED, UNLABELLED])
    assert table.rows[0, 0].tolist() == approx([0.5**0.5] * 2)
    assert table.rows[0, 2].tolist() == Y


def test_the_high_frequency_loss_compares_rank_with_rank():
    table = memory([[X, Y], [Y, X]], [0, 1])
    right, wrong = -log(e / (e + 1)), -log(1 / (e + 1))
    assert table.loss(tensor([[X, Y]]), tensor([0]), 1) == approx(right)
    assert table.loss(tensor([[X, X]]), tensor([0]), 1) == approx((right + wrong) / 2)


def test_tokens_are_selected_strongest_first():
    tokens = tensor([[[[10.0, 20], [30, 40]]]])
    assert select_tokens(tokens, tensor([[[2.0, 0], [3, 1]]]), 2).tolist() == [[[30], [10]]]


def test_the_identity_loss_leaves_out_classes_not_yet_seen():
    classes, seen = tensor([X, [0, 5.0], X]), tensor([False, True, True])
    loss = classification_loss(tensor([X]), tensor([2]), classes, seen, 3, 0)
    assert loss == approx(-log(e**3 / (e**3 + 1)))


def test_triplet_loss():
    # Cosines: 0.6 within the pair; 0 and 0.8 from them to the stranger. The margin is 0.3.
    loss = triplet_loss(tensor([X, [0.6, 0.8], Y]), tensor([0, 0, 1]))
    assert loss == approx((0 + (0.8 - 0.6 + 0.3) + (0.8 - 1 + 0.3)) / 3)


def test_pair_loss():
    # Both members of the pair set their 0.6 against the stranger: 0 for one, 0.8 for the other.
    loss = pair_loss(tensor([X, [0.6, 0.8], Y]), tensor([0, 0, 1]), 1)
    assert loss == approx((log(1 + e**-0.6) + log(1 + e**0.2)) / 2)
    assert pair_loss(tensor([X, Y]), tensor([0, 1]), 1) == 0
