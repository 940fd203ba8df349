"""The default network: a small U-Net for any sensor, made for two CPU cores."""

from torch import Tensor, nn

from ause_ros.segmentation.networks.base import Drop, LinearHead, Normalisation
from ause_ros.segmentation.networks.layers import FOLD, Join, Residual, Unit, UnitNetwork, Up, refold
from ause_ros.segmentation.networks.metric_features import FEATURES, MetricFeatures


class BeamUNet(UnitNetwork):
    """It takes a view with one row a beam. Dropout stands before the head alone."""

    any_sensor = True

    def __init__(self, classes: int, normalisation: Normalisation, width: int = 32) -> None:
        super().__init__(classes, normalisation)
        w, folded = width, FEATURES * FOLD
        self.features = MetricFeatures()
        self.down1 = nn.Sequential(Unit(folded, w, kernel=1), Residual(w))
        self.down2 = nn.Sequential(Unit(w, 2 * w, stride=2), Residual(2 * w))
        self.down3 = nn.Sequential(Unit(2 * w, 3 * w, stride=2), Residual(3 * w, 2))
        self.down4 = nn.Sequential(Unit(3 * w, 3 * w, stride=2), Residual(3 * w, 2), Residual(3 * w, 5))
        self.up3, self.up2, self.up1 = Up(3 * w, 3 * w), Up(3 * w, 2 * w), Up(2 * w, w)
        self.spread = Join(w + folded, FOLD * w)
        self.head = LinearHead(w, classes)

    def trunk(self, image: Tensor) -> list[Tensor]:
        folded = self.folded(self.features(image))
        level1 = self.down1(folded)
        level2 = self.down2(level1)
        level3 = self.down3(level2)
        x = self.up1(self.up2(self.up3(self.down4(level3), level3), level2), level1)
        x = self.spread(x, folded)
        return [refold(x, x.shape[1] // FOLD)]

    def tail(self, shared: list[Tensor], drop: Drop) -> tuple[Tensor, Tensor]:
        return self.head(shared[0], drop)

    def linear_head(self) -> LinearHead:
        return self.head
