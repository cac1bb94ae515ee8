from math import e, log
from types import SimpleNamespace

import torch
from pytest import approx
from torch import tensor

from training.corpus import UNLABELLED
from training.losses.detection import BACKGROUND, SKIPPED, align, match, sample, sampled_loss
from training.losses.distillation import CropTeachers, imitation_losses
from training.losses.identity import Memory, classification_loss, triplet_loss
from training.losses.reid import select_tokens
from training.scenes import Targets

X, Y = [1.0, 0.0], [0.0, 1.0]


def memory(rows, labels, identities=2, queue=1):
    table = Memory(identities, queue, len(rows[0]), 2, momentum=0.5)
    table.update(tensor(rows), tensor(labels))
    return table


def targets(*boxes, ignored=(0, 0, 0, 0)):
    return Targets(tensor([[*boxes, (0, 0, 0, 0)]]).float(), None, tensor([[ignored]]).float())


def test_sampled_loss():
    deltas, matches = tensor([[0.5, 0, 0, 3], [9] * 4, [9] * 4]), tensor([0, BACKGROUND, SKIPPED])
    loss = sampled_loss(tensor([0.0, 0, 9]), deltas, matches, torch.zeros(3, 4), 1.0)
    assert loss.classes == approx(log(2))
    assert loss.boxes == approx((0.5**2 / 2 + 2.5) / 2)  # the background's deltas do not count


def test_matching_by_overlap():
    truth = targets((0, 0, 10, 10), ignored=(50, 0, 90, 40))
    boxes = tensor([[[0.0, 0, 10, 8], [0, 0, 10, 5], [0, 0, 10, 2], [60, 0, 70, 10], [0, 0, 0, 0]]])
    assert match(boxes, truth, 0.3, 0.7).tolist() == [[0, SKIPPED, BACKGROUND, SKIPPED, SKIPPED]]
    assert match(boxes[:, 1:3], truth, 0.3, 0.7, rescue=True).tolist() == [[0, BACKGROUND]]


def test_sampling_limits_the_positives_and_fills_a_short_row():
    matches = tensor([[0] * 10 + [BACKGROUND] * 10, [SKIPPED] * 15 + [0] * 4 + [BACKGROUND]])
    indices, sampled = sample(matches, 8, 0.25)
    assert sampled.tolist() == [[0, 0] + [BACKGROUND] * 6, [0, 0, BACKGROUND] + [SKIPPED] * 5]
    assert matches[0, indices[0]].tolist() == sampled[0].tolist()


def test_an_anchor_inside_two_people_goes_to_the_one_whom_it_predicts():
    truth = targets((0, 0, 20, 40), (10, 0, 30, 40))
    centres = tensor([[5.0, 20], [15, 20], [90, 20]])
    boxes = tensor([[[0.0, 0, 20, 40], [10, 0, 30, 32], [0, 0, 20, 40]]])
    matches, wanted = align(torch.full((1, 3), 0.5), boxes, centres, truth)
    assert matches.tolist() == [[0, 1, BACKGROUND]]
    assert wanted[0].tolist() == approx([1, 0.8, 0])  # a person's best anchor scores its overlap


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


def test_a_known_row_moves_half_way_for_each_sample_in_turn():
    table = memory([[X]], [0])
    table.update(tensor([[X], [Y]]), tensor([0, 0]))
    assert table.rows[0, 0].tolist() == approx([0.5**0.5] * 2)
    assert table.written.tolist() == [True, False, False, False]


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


def test_a_student_that_gives_the_teachers_similarities_has_nothing_to_learn():
    parts = torch.nn.functional.normalize(torch.randn(2, 40, 512), dim=2)
    config, crops = SimpleNamespace(crop_size=(2, 2)), torch.zeros(40, 4, 4, 3)
    teachers = CropTeachers([SimpleNamespace(config=config, embed=lambda _, p=p: p) for p in parts])
    teachers.fit([crops])
    student = torch.nn.functional.normalize(torch.cat(list(parts), 1) @ teachers.axes)
    torch.testing.assert_close(student @ student.T, (parts @ parts.mT).mean(0))
    assert list(imitation_losses(student, teachers(crops)).values()) == approx([0, 0], abs=1e-5)
    assert imitation_losses(student.roll(1, 0), teachers(crops))["direction"] > 0.9
