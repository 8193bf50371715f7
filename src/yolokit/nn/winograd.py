"""Winograd's convolution in torch, whose gradients are as much cheaper as it is itself."""

import torch
from torch import Tensor
from torch.nn import functional as F

from yolokit.core.winograd import Winograd


def convolve(plan: Winograd, x: Tensor, kernel: Tensor, bias: Tensor | None) -> Tensor:
    """As `conv2d` with a padding of 1, on [batch, channels, rows, columns] in float32 on a CPU."""
    patch_cells, of_patches, of_kernels, of_products, output_cells = map(torch.from_numpy, plan)
    (batch, channels, rows, columns), points, filters = x.shape, len(of_patches), len(kernel)
    kernels = (of_kernels @ kernel.reshape(-1, 9).T).view(points, filters, channels)
    # The whole batch is one table, with the images' channels side by side.
    x = F.pad(x.permute(2, 3, 0, 1).reshape(rows * columns, -1), [0, 0, 0, 1])
    x = of_patches @ x.index_select(0, patch_cells).view(points, -1)
    x = x.view(points, -1, channels) @ kernels.mT
    x = (of_products @ x.view(points, -1)).view(-1, batch * filters).index_select(0, output_cells)
    x = x.view(rows, columns, batch, filters).permute(2, 3, 0, 1)
    x = x.contiguous(memory_format=torch.channels_last)
    return x if bias is None else x + bias[:, None, None]
