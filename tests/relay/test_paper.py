import numpy as np
import pytest
import torch

from relaychart.relay.demappers import paper, schedule
from relaychart.relay.model import make_pilots
from relaychart.relay.receiver import Receiver
from relaychart.relay.regions import error_probability, gap_db
from support.relay import simulate


def test_backpropagation_takes_autograds_step():
    network = paper.Network(2, np.random.default_rng(0))
    inputs = torch.tensor(np.random.default_rng(1).normal(size=(10, 2))).float()
    targets = torch.eye(2)[torch.arange(10) % 2]
    twin = paper.Network(2, np.random.default_rng(0))
    parameters = list(twin.parameters())
    torch.nn.functional.cross_entropy(twin(inputs), targets).backward()
    with torch.no_grad():
        network.backpropagate(inputs, targets, 0.5)
    assert [tuple(weight.shape) for weight in network.weights] == [(2, 40), (40, 40), (40, 2)]
    for stepped, start in zip(network.parameters(), parameters, strict=True):
        torch.testing.assert_close(stepped, start - 0.5 * start.grad)


@pytest.mark.parametrize(("procedure", "bursts"), [("p1", list(range(7))), ("p2", [0, 3, 6]), ("p3", [0])])
def test_when_each_procedure_starts_afresh(procedure, bursts):
    assert [i for i in range(7) if schedule.reinitialises(procedure, i, schedule.Schedule())] == bursts


def test_weight_change_is_the_mean_square_of_each_layer():
    assert paper.weight_change([torch.zeros(2, 2)], [torch.tensor([[1.0, -1], [2, 0]])]) == [1.5]


def test_only_the_xor_of_the_pilots_is_used_and_each_epoch_is_reported():
    bits_a, bits_b = make_pilots(40)
    told, xor_only = Receiver(bits_a, bits_b, 50, "p2"), Receiver(bits_a ^ bits_b, 0 * bits_b, 50, "p2")
    shapes = []
    for burst in simulate(4, 50, pilots=(bits_a, bits_b)):
        llr, report = told.demap(burst.symbols)
        np.testing.assert_array_equal(llr, xor_only.demap(burst.symbols)[0])
        shapes.append(np.shape(report["weight_change"]))
    assert shapes == [(3, 30), (3, 20), (3, 20), (3, 30)]


def test_p3_is_within_0_2_db_of_the_genie_at_4_db():
    pilots = make_pilots(schedule.PILOTS)
    receiver, rates = Receiver(*pilots, 1, "p3"), []
    for burst in simulate(20, 1, snr_db=4, pilots=pilots):
        receiver.demap(burst.symbols)
        rates.append(error_probability(receiver.rule, burst.channel))
    assert gap_db(np.mean(rates), 4, 1, 4.5 * np.arange(20)) < 0.2
