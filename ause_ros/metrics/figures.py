"""The figures of an evaluation. Their names are the keys of report.json, and None means undefined."""

from typing import Any

from msgspec import Struct, field, structs

from ause_ros.metrics.ause import ABSENT, NEVER_CORRECT, OK
from ause_ros.metrics.intervals import Interval
from ause_ros.metrics.promise import TrustedPoints, broken_promises
from ause_ros.metrics.thresholds import Threshold

ByMeasure = dict[str, float | None]  # one value for each uncertainty: predictive, model, data


class Reliability(Struct, frozen=True):
    """A reliability diagram: one entry for each confidence bin."""

    points: list[int] = []
    accuracy: list[float | None] = []
    confidence: list[float | None] = []


class Sparsification(Struct, frozen=True):
    """What remains as the most uncertain points are removed."""

    iou: list[float]
    mean: list[float]  # of the remaining uncertainty
    deviation: list[float]


class Curves(Struct, frozen=True, omit_defaults=True):
    """Sparsification curves, with one value for each share in `summary.KEPT`."""

    oracle: list[float]
    predictive: Sparsification
    model: Sparsification | None = None
    data: Sparsification | None = None

    def of(self, measure: str) -> Sparsification:
        curve: Sparsification = getattr(self, measure)
        return curve


class RocFigures(Struct, frozen=True):
    """The error rate among the most certain 0%, 5%, ..., 100% of the points, and its area."""

    error_rate: list[float]
    auc: float
    optimal_auc: float


class Figures(Struct, frozen=True, kw_only=True):
    """The figures of one class. Only a class whose status is `ok` has an AUSE."""

    status: str = ABSENT
    support: int = 0  # points that are labelled or predicted as this class
    labelled: int | None = None  # points that are labelled as this class
    iou: float | None = None
    precision: float | None = None
    recall: float | None = None
    chance: float | None = None  # the AUSE of a constant uncertainty
    ause: ByMeasure
    bound: ByMeasure = {}  # the most that binning can have moved the AUSE
    skill: ByMeasure  # 1 - AUSE / chance
    paper_scale: ByMeasure = {}
    ece: float | None = None
    reliability: Reliability = Reliability()
    accurate_given_certain: float | None = None
    uncertain_given_inaccurate: float | None = None
    pavpu: float | None = None
    curves: Curves | None = None
    interval: Interval | None = None  # 95%, over stretches of the drive
    thresholds: dict[str, Threshold | None] | None = None  # by the precision that they reach
    trusted: TrustedPoints | None = None  # with a calibrated model

    def value(self, metric: str, measure: str = "predictive") -> float | None:
        """A figure by its name. `measure` matters only where the figure depends on the uncertainty."""
        if metric.startswith("trusted_"):
            return getattr(self.trusted, metric.removeprefix("trusted_"), None)
        figure = getattr(self, metric)
        found: float | None = figure.get(measure) if isinstance(figure, dict) else figure
        return found

    def scalars(self) -> dict[str, Any]:
        """The status, and every figure that is a single number, by name."""
        return {name: value for name, value in structs.asdict(self).items() if name in _SCALARS}


class Overall(Figures, frozen=True, kw_only=True):
    """The figures of all classes together.

    IoU, precision and recall are means over the classes that have enough points. AUSE, chance and
    skill are over the `ok` ones among them. The rest are over all points.
    """

    classes: int = 0  # how many are `ok`
    never_correct: list[str] = []
    scans: int = 0
    accuracy: float | None = None
    coverage: float | None = None  # the share of the labelled points that the model saw
    nan_uncertainties: dict[str, int] = {}
    roc: dict[str, RocFigures] | None = None

    def with_means(self, means: "Overall") -> "Overall":
        """These figures over all points, with the means over classes taken from `means`."""
        return structs.replace(self, interval=None, **{name: getattr(means, name) for name in _MEANS})


_MEANS = (
    *("status", "classes", "never_correct", "iou", "precision", "recall"),
    *("chance", "ause", "bound", "skill", "paper_scale"),
)
_SCALARS = {
    spec.name for spec in structs.fields(Overall) if spec.type in (str, int, int | None, float | None)
}


class BandFigures(Struct, frozen=True):
    """One class within one range band, by its predictive uncertainty."""

    status: str
    support: int
    iou: float | None
    chance: float | None
    ause: float | None
    skill: float | None


class RangeBand(Struct, frozen=True):
    """The points between two distances from the sensor, in metres."""

    start: float = field(name="from")
    end: float | None = field(name="to")
    classes: dict[str, BandFigures]


class Summary(Struct, frozen=True, kw_only=True):
    """The figures of some scans: for each class by its name, and overall."""

    classes: dict[str, Figures]
    overall: Overall = field(name="all")
    has_uncertainty: bool = True  # False for labels alone: AUSE, chance, skill and curves are then None
    confusion: list[list[int]] = []  # a row for each labelled class; column 0 is "no prediction"
    range_bands: list[RangeBand] = []
    stretches: dict[str, Any] | None = None  # each class's figures without each stretch, for `compare`

    @property
    def measures(self) -> tuple[str, ...]:
        return tuple(self.overall.ause)

    def worst_first(self) -> list[str]:
        """Class names: never correct, then by rising skill, then too few points. None that is absent."""

        def place(name: str) -> tuple[int, float]:
            figures = self.classes[name]
            if figures.status == OK:
                return 1, figures.value("skill" if self.has_uncertainty else "iou") or 0
            return 0 if figures.status == NEVER_CORRECT else 2, -figures.support

        return sorted((name for name, figures in self.classes.items() if figures.support), key=place)

    def broken_promises(self, name: str | None = None) -> list[str]:
        """A line such as "car: promised 95%, getting 71%" for each class that falls short, or for one."""
        named = {name: self.classes[name]} if name else {**self.classes, "all": self.overall}
        return broken_promises({key: figures.trusted for key, figures in named.items() if figures.trusted})

    def without_uncertainty(self) -> "Summary":
        """For predictions that are labels alone: all that judges an uncertainty becomes None."""
        blank: dict[str, Any] = {
            **dict.fromkeys(("ause", "bound", "skill", "paper_scale"), dict.fromkeys(self.measures)),
            **dict.fromkeys(
                ("chance", "curves", "accurate_given_certain", "uncertain_given_inaccurate", "pavpu")
            ),
        }
        bands = []
        for band in self.range_bands:
            cells = {
                n: structs.replace(x, chance=None, ause=None, skill=None) for n, x in band.classes.items()
            }
            bands.append(structs.replace(band, classes=cells))
        return structs.replace(
            self,
            classes={name: structs.replace(figures, **blank) for name, figures in self.classes.items()},
            overall=structs.replace(self.overall, roc=None, **blank),
            has_uncertainty=False,
            range_bands=bands,
        )
