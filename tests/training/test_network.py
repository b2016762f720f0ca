import pytest
import torch

from dmsg.training.paper.network import CONTEXT_TOKENS, PAPER, Architecture, GroupNorm, Network
from dmsg_export.paper.group_norm import centred

PRESETS = {"paper": PAPER, "small": Architecture(96, 1, 2, 192, 256, residual_blocks=False, context_layers=0)}


def inputs(slots):
    torch.manual_seed(0)
    return (
        torch.randn(2, slots, 80),
        torch.tensor([999.0, 3]),
        torch.randn(2, 16),
        torch.randn(2, CONTEXT_TOKENS, 16),
    )


@pytest.mark.parametrize("preset", PRESETS)
def test_padding_never_reaches_real_slots(preset):
    network, (x, *rest) = Network(PRESETS[preset], 80, 16).eval(), inputs(7)
    given = torch.zeros(2, 7, 1)
    padded = network(x, *rest, given, (torch.arange(7) < 4).expand(2, 7))[:, :4]
    torch.testing.assert_close(padded, network(x[:, :4], *rest, given[:, :4], None), atol=1e-4, rtol=0)
    assert not torch.allclose(padded, network(x, *rest, given, None)[:, :4], atol=1e-3)


def test_the_paper_preset_is_section_6_1_and_uses_every_weight():
    network = Network(PRESETS["paper"], 80, 16)
    attention = network.layers[0].attention
    assert (len(network.layers), attention.attend.heads, attention.out.in_features) == (3, 10, 320)
    assert [block.attend.heads for block in network.context.attention] == [8, 8, 8]
    network(*inputs(5), torch.rand(2, 5, 1), None).square().mean().backward()
    assert [name for name, weight in network.named_parameters() if not weight.grad.any()] == []


def test_group_norm_is_pytorchs_within_a_slot():
    h = torch.randn(2, 5, 320)
    wanted = torch.nn.functional.group_norm(h.flatten(0, 1), 20).view_as(h)
    torch.testing.assert_close(GroupNorm(320)(h), wanted)


def test_centring_for_export_changes_no_output():
    torch.manual_seed(0)
    network = Network(Architecture(80, 2, 2, 32, 16, residual_blocks=True, context_layers=0), 8, 6).eval()
    inputs = (
        torch.randn(2, 3, 8),
        torch.tensor([5.0, 900.0]),
        torch.randn(2, 6),
        None,
        torch.ones(2, 3, 1),
        None,
    )
    folded, means = centred(network), []
    for module in folded.modules():
        if isinstance(module, GroupNorm):
            module.register_forward_pre_hook(lambda _, h: means.append(h[0].unflatten(-1, (20, -1)).mean(-1)))
    torch.testing.assert_close(folded(*inputs), network(*inputs), atol=1e-4, rtol=0)
    assert len(means) == 7 and torch.stack(means).abs().max() < 1e-5
