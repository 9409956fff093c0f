import math

import numpy as np
import pytest
import torch
from torch.nn import functional

from crawlmill.jobs.ranks import Ranks
from crawlmill.jobs.train import loss
from crawlmill.jobs.train.decoder import Decoder, first_weights
from crawlmill.jobs.train.scales import SCALES, Execution, Scale
from crawlmill.jobs.train.stepping import Learner


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("400M-1x", 411_616_256),
        ("1B-1x", 1_439_795_200),
        ("3B-1x", 2_795_932_160),
        ("7B-1x", 6_889_410_560),
        ("7B-2x", 6_889_410_560),
        ("proxy", 53_092_864),
    ],
)
def test_parameter_counts_are_the_papers(name, count):
    with torch.device("meta"):
        model = Decoder(scale := Scale(**SCALES[name]), 50_277)
    listed = [
        each for key, each in model.named_parameters() if "query_norm" not in key and "key_norm" not in key
    ]
    assert sum(each.numel() for each in listed) == count
    assert name == "proxy" or scale.tokens == 20 * count * int(name[-2])


def test_the_schedule():
    scale = Scale(**SCALES["1B-1x"])
    rates = [scale.rate_at(step, 55_000) for step in (0, 4999, 30_000, 55_000)]
    assert rates == pytest.approx([3e-3 / 5000, 3e-3, (3e-3 + 3e-5) / 2, 3e-5])
    assert Scale(**SCALES["proxy"]).rate_at(49, 1000) == pytest.approx(1.5e-3)


def test_the_first_weights():
    weights = first_weights("blocks.3.mlp_out.weight", torch.Size([256, 400]), 0, torch.device("cpu"))
    deviation = 1 / math.sqrt(400) / math.sqrt(8)
    assert weights.std() == pytest.approx(0.9866 * deviation, rel=0.01)
    assert 2.9 * deviation < weights.abs().max() <= 3 * deviation


def test_the_chunked_loss_has_the_plain_ones_value_and_gradients(monkeypatch):
    monkeypatch.setitem(loss.CHUNK_LOGITS, "cpu", 7 * 30)
    torch.manual_seed(0)
    states, weight = (torch.randn(size, 8, requires_grad=True) for size in (25, 30))
    targets = torch.randint(-1, 30, (25,)).index_fill(0, torch.tensor([3, 24]), -1)
    ours = loss.ChunkedLoss.apply(states, weight, targets, 0.1, loss.chunk_loss)
    logits = states @ weight.T
    entropy = functional.cross_entropy(logits, targets, ignore_index=-1, reduction="sum")
    plain = entropy + 0.1 * logits.logsumexp(1)[targets >= 0].square().sum()
    torch.testing.assert_close(ours, entropy)
    torch.testing.assert_close(*(torch.autograd.grad(each / 3, [states, weight]) for each in (ours, plain)))


def test_padding_and_micro_batches_change_nothing():
    def learnt(rows, micro_batch):
        scale = Scale(layers=1, heads=2, width=16, batch=2, context=16)
        learner = Learner(scale, 50, Execution(micro_batch=micro_batch), Ranks(0, 1, torch.device("cpu")))
        for name, each in learner.model.named_parameters():
            each.data = first_weights(name, each.shape, 0, each.device)
        return [learner.step(rows, 1e-3).item() for _ in range(3)]

    rows = np.random.default_rng(0).integers(0, 50, (2, 9))
    assert learnt(np.pad(rows, [(0, 1), (0, 8)], constant_values=-1), 1) == pytest.approx(
        learnt(rows, 2), abs=1e-5
    )
