"""`ause import`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ause_ros.cli.terminal import say, warn
from ause_ros.core.classes import ClassSet
from ause_ros.core.errors import InputError
from ause_ros.core.model_file import SUFFIX

if TYPE_CHECKING:
    from ause_ros.segmentation.importers.config import NetworkConfig
    from ause_ros.segmentation.model import Model

KITTI = "semantickitti"

ArchCfg = Annotated[
    str,
    typer.Option(
        help=f"The YAML file with the network's range view and normalisation, or {KITTI} for those of "
        "SemanticKITTI at 64x2048. [default: arch_cfg.yaml beside FILE]"
    ),
]
Classes = Annotated[
    str,
    typer.Option(
        help="The class set of the network's outputs: a name or a YAML file. "
        f"[default: data_cfg.yaml beside FILE, or else {KITTI}]"
    ),
]
Channels = Annotated[
    str, typer.Option(help="The network's input, in its own order. It may also have a channel `mask`.")
]
IntensityScale = Annotated[
    float | None,
    typer.Option(
        help="Full intensity in its training data. [default: 1, 255 or 65535, as its mean suggests]"
    ),
]
Dropout = Annotated[
    float | None,
    typer.Option(
        help="For ONNX: the rate of one dropout layer before the last convolution, in place of the graph's "
        "own. 0 turns dropout off. [default: the graph's own layers, or else 0.1]"
    ),
]


def command(
    file: Annotated[Path, typer.Argument(help="An ONNX file, or a SalsaNext checkpoint.", metavar="FILE")],
    out: Annotated[Path, typer.Option(help=f"The new model file. Its name ends in {SUFFIX}.")],
    arch_cfg: ArchCfg = "",
    classes: Classes = "",
    channels: Channels = "range,x,y,z,intensity",
    intensity_scale: IntensityScale = None,
    dropout: Dropout = None,
) -> None:
    """Make a model file from a trained range-view network. Its weights do not change.

    No code in a checkpoint is run.
    """
    if not file.is_file():
        raise InputError(f"{file} is not a file: give an ONNX file or a SalsaNext checkpoint")
    if out.exists() or out.suffix != SUFFIX:
        raise InputError(f"--out is {out}, but must be a new file whose name ends in {SUFFIX}")
    classes = classes or _beside(file, "data_cfg.yaml") or KITTI
    arch_cfg = arch_cfg or _beside(file, "arch_cfg.yaml") or _published_arch_cfg(file, classes)
    config = _config(arch_cfg, classes, channels, intensity_scale)
    model = _imported(file, config, dropout)
    model.save(out)
    view = config.projection
    say(f"range view: {view.height}x{view.width}, {view.fov_down:g} to {view.fov_up:g} degrees ({arch_cfg})")
    say(f"input: {', '.join(config.channels)}; trained on intensities from 0 to {config.full_intensity:g}")
    say(f"classes: {len(config.classes)} ({classes})")
    say(f"dropout: {_dropout_text(model)}")
    say(f"wrote {out}. To add a σ head: ause train SCANS --start-from {out} --recipe sigma --out DIR")


def _is_onnx(file: Path) -> bool:
    return file.suffix.lower() == ".onnx"


def _beside(file: Path, name: str) -> str:
    return str(file.with_name(name)) if file.with_name(name).is_file() else ""


def _published_arch_cfg(file: Path, classes: str) -> str:
    """Only the published SalsaNext has a known range view without its arch_cfg.yaml."""
    if _is_onnx(file) or ClassSet.load(classes) != ClassSet.load(KITTI):
        raise InputError(
            f"there is no arch_cfg.yaml beside {file}, so its range view and normalisation are unknown: "
            f"give --arch-cfg FILE, or --arch-cfg {KITTI} if it was trained on SemanticKITTI at 64x2048"
        )
    warn(
        f"there is no arch_cfg.yaml beside {file}, so it gets the range view and normalisation of the "
        "published SalsaNext, which are KITTI's. If it was trained on another sensor, give --arch-cfg"
    )
    return KITTI


def _config(arch_cfg: str, classes: str, channels: str, intensity_scale: float | None) -> "NetworkConfig":
    from ause_ros.segmentation.importers import config

    projection, normalisation = config.KITTI if arch_cfg == KITTI else config.read_arch_cfg(Path(arch_cfg))
    class_set, unlabeled = config.load_classes(classes)
    names = tuple(channels.lower().replace(",", " ").split())
    return config.NetworkConfig(projection, normalisation, class_set, names, intensity_scale, unlabeled)


def _imported(file: Path, config: "NetworkConfig", dropout: float | None) -> "Model":
    from ause_ros.segmentation.importers.salsanext import import_salsanext
    from ause_ros.segmentation.networks.onnx import require

    if not _is_onnx(file):
        if dropout is not None:
            raise InputError("--dropout is for ONNX files: SalsaNext keeps its own dropout layers")
        return import_salsanext(file, config)
    require("onnx", "onnxruntime")
    from ause_ros.segmentation.importers.onnx_graph import import_onnx

    return import_onnx(file, config, dropout)


def _dropout_text(model: "Model") -> str:
    if not model.dropout:
        return "none, so model uncertainty is 0"
    if model.network.linear_head():
        return f"{model.dropout:g} before a 1x1 head, so one fused kernel samples all passes"
    rates = ", ".join(f"{layer['rate']:g}" for layer in model.options.get("layers", []))
    return f"{rates or model.dropout}; everything after the first dropout layer runs once for each pass"
