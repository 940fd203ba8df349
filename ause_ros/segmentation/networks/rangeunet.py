"""A small U-Net for a fixed projection."""

import torch
from torch import Tensor, nn

from ause_ros.segmentation.networks.base import Drop, LinearHead, Normalisation
from ause_ros.segmentation.networks.features import FEATURES, shape_features
from ause_ros.segmentation.networks.layers import FOLD, Join, Residual, Unit, UnitNetwork, Up, refold


class RangeUNet(UnitNetwork):
    """Dropout stands before the head alone, unless `dropout_throughout` adds it to the middle."""

    def __init__(
        self, classes: int, normalisation: Normalisation, width: int = 32, dropout_throughout: bool = False
    ) -> None:
        super().__init__(classes, normalisation)
        self.dropout_throughout = dropout_throughout
        w, folded = width, FEATURES * FOLD
        self.down1 = nn.Sequential(Unit(folded, w), Residual(w))
        self.down2 = nn.Sequential(Unit(w, 2 * w, stride=2), Residual(2 * w))
        self.down3 = nn.Sequential(Unit(2 * w, 4 * w, stride=2), Residual(4 * w, 2))
        self.down4 = nn.Sequential(Unit(4 * w, 4 * w, stride=2), Residual(4 * w, 3), Residual(4 * w, 9))
        self.up3, self.up2, self.up1 = Up(4 * w, 4 * w), Up(4 * w, 2 * w), Up(2 * w, 2 * w)
        self.skip1 = Unit(w, 2 * w, kernel=1)
        self.spread = Join(2 * w + folded, FOLD * w)
        self.head = LinearHead(w, classes)

    def trunk(self, image: Tensor) -> list[Tensor]:
        folded = self.folded(torch.stack(shape_features(image), dim=1))
        level1 = self.down1(folded)
        shared = [folded, level1, self.down2(level1)]
        return shared if self.dropout_throughout else [self._middle(shared, lambda x: x)]

    def tail(self, shared: list[Tensor], drop: Drop) -> tuple[Tensor, Tensor]:
        return self.head(self._middle(shared, drop) if self.dropout_throughout else shared[0], drop)

    def linear_head(self) -> LinearHead | None:
        return None if self.dropout_throughout else self.head

    def _middle(self, shared: list[Tensor], drop: Drop) -> Tensor:
        folded, level1, level2 = shared
        level3 = self.down3(drop(level2))
        x = drop(self.down4(drop(level3)))
        x = drop(self.up3(x, level3))
        x = drop(self.up2(x, level2))
        x = self.spread(self.up1(x, self.skip1(level1)), folded)
        return refold(x, x.shape[1] // FOLD)
