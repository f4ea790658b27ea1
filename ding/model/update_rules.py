"""How each built-in optimiser turns gradients into a change of the weights.

They are tensor operations from end to end, so a step never waits for a GPU and can be compiled. Subclassing
`torch.optim.Optimizer` would also import torch's compiler, which adds two seconds to every start.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from ding.config.schema import OptimizerConfig

_RMSPROP_DECAY = 0.99
_MUON_MOMENTUM = 0.95
_MUON_SMALLEST_SIDE = 16  # a thinner matrix is most likely an input or an output layer
_NEWTON_SCHULZ, _NEWTON_SCHULZ_STEPS = (3.4445, -4.7750, 2.0315), 5
# With at least these rows, and these columns for each row, it is faster to iterate on the Gram matrix.
_GRAM_ROWS, _GRAM_COLUMNS_PER_ROW = 64, 4


class Step(NamedTuple):
    """One entry of each list for each parameter."""

    weights: list[Tensor]
    gradients: list[Tensor]  # clipped, and with the strides of the weights
    means: list[Tensor]  # moving averages of the gradients
    squares: list[Tensor]  # and of their squares
    numbers: list[Tensor]  # of this step, from 1 on
    skip: Tensor  # 1 if nothing may change, else 0
    learning_rate: Tensor | float


def adam(step: Step, cfg: OptimizerConfig) -> None:
    """Kingma and Ba 2015. For `adamw` and `muon` the weight decay is decoupled (Loshchilov and Hutter 2019)."""
    (torch._fused_adam_ if cfg.optimizer == "adam" else torch._fused_adamw_)(
        step.weights,
        step.gradients,
        step.means,
        step.squares,
        [],
        step.numbers,
        lr=step.learning_rate,
        beta1=cfg.betas[0],
        beta2=cfg.betas[1],
        weight_decay=cfg.weight_decay,
        eps=cfg.optimizer_eps,
        amsgrad=False,
        maximize=False,
        found_inf=step.skip,
    )


def rmsprop(step: Step, cfg: OptimizerConfig) -> None:
    """As in TensorFlow, where IMPALA's settings come from: ε is under the root, and the squares start at 1."""
    skip, share = step.skip > 0, (1 - step.skip) * (1 - _RMSPROP_DECAY)
    for weight, gradient, square in zip(step.weights, step.gradients, step.squares):
        gradient = torch.where(skip, 0, gradient.add(weight, alpha=cfg.weight_decay) if cfg.weight_decay else gradient)
        square.lerp_(gradient.square(), share.to(square.dtype))
        weight.sub_(gradient.mul_((square + cfg.optimizer_eps).rsqrt_()).mul_(step.learning_rate))


def muon(step: Step, cfg: OptimizerConfig) -> None:
    """Jordan et al. 2024 for hidden matrices and convolutions, and AdamW for the other parameters.

    The step is scaled to the size of Adam's (Liu et al. 2025), so the same learning rates suit both.
    """
    for_adam, taken = [], 1 - step.skip
    for weight, gradient, mean, square, number in zip(*step[:5]):
        sides = _as_matrices(weight).shape[-2:] if weight.dim() > 1 else (0,)
        if min(sides) < _MUON_SMALLEST_SIDE or getattr(weight, "is_outer_layer", False):
            for_adam.append((weight, gradient, mean, square, number))
            continue
        gradient = torch.where(step.skip > 0, 0, gradient)
        mean.lerp_(gradient, (taken * (1 - _MUON_MOMENTUM)).to(mean.dtype))
        direction = _orthogonalised(_as_matrices(gradient.lerp(mean, _MUON_MOMENTUM))).reshape(weight.shape)
        change = 0.2 * math.sqrt(max(sides)) * direction + cfg.weight_decay * weight
        weight.sub_(change * (taken * step.learning_rate))
    if for_adam:
        weights, gradients, means, squares, numbers = map(list, zip(*for_adam))
        adam(Step(weights, gradients, means, squares, numbers, step.skip, step.learning_rate), cfg)


def mark_outer_layers(network: torch.nn.Module, has_output: bool) -> None:
    """Muon leaves the first and the last layer to AdamW, as its authors advise."""
    matrices = [each for name, each in network.named_parameters() if each.dim() > 1 and not name.endswith("bias")]
    for weight in matrices[:1] + matrices[-1:] * has_output:
        vars(weight)["is_outer_layer"] = True


RULES = {"adam": adam, "adamw": adam, "rmsprop": rmsprop, "muon": muon}


def _as_matrices(tensor: Tensor) -> Tensor:
    """[members, rows, columns]. A convolution has a row for each filter."""
    if tensor.dim() > 3:
        return tensor.flatten(1)[None]
    return tensor.reshape(-1, *tensor.shape[-2:])


def _orthogonalised(matrices: Tensor) -> Tensor:
    """The matrices with their singular values brought near 1, by a Newton-Schulz iteration."""
    if matrices.shape[-2] > matrices.shape[-1]:
        return _orthogonalised(matrices.mT).mT
    a, b, c = _NEWTON_SCHULZ
    x = matrices / torch.linalg.matrix_norm(matrices, keepdim=True).clamp(min=1e-7)
    rows, columns = x.shape[-2:]
    is_wide = rows >= _GRAM_ROWS and columns >= _GRAM_COLUMNS_PER_ROW * rows
    if not is_wide or x.device.type != "cpu":  # the way below needs full fp32, and a GPU may use TF32
        for _ in range(_NEWTON_SCHULZ_STEPS):
            gram = x @ x.mT
            x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
        return x
    # Each step multiplies x by a small square matrix. So these are multiplied together, and applied to x only once.
    gram = x @ x.mT
    product = identity = torch.eye(rows, dtype=x.dtype).expand_as(gram)
    for _ in range(_NEWTON_SCHULZ_STEPS):
        factor = torch.baddbmm(a * identity + b * gram, gram, gram, alpha=c)
        product, gram = factor @ product, factor @ gram @ factor
    return product @ x
