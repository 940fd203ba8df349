import numpy as np
import onnx
import pytest
import torch
import yaml
from onnx import helper, numpy_helper
from torch import nn

from ause_ros import InputError, Segmenter
from ause_ros.segmentation.model import Model
from ause_ros.segmentation.networks.onnx import choose_providers
from ause_ros.segmentation.projection import Projection
from tests.segmentation.importers.examples import (
    POINTS,
    VIEW,
    SmallNet,
    assert_same_softmax,
    export_onnx,
    normalised,
    write_arch_cfg,
)


@pytest.fixture
def export(tmp_path):
    """Writes model.onnx and its arch_cfg.yaml."""

    def run(module, *example, **how):
        export_onnx(module, example or [normalised()], tmp_path / "model.onnx", **how)
        write_arch_cfg(tmp_path)

    return run


@pytest.fixture
def run_import(ause, tmp_path):
    return lambda *more: ause("import", tmp_path / "model.onnx", "--out", tmp_path / "m.safetensors", *more)


@pytest.fixture
def imported(run_import, tmp_path):
    def run(*options):
        code, printed = run_import(*options)
        assert code == 0, printed
        return Model.load(tmp_path / "m.safetensors")

    return run


class ChannelsLast(SmallNet):
    def forward(self, x):
        return super().forward(x.permute(0, 3, 1, 2)).permute(0, 2, 3, 1).softmax(dim=3)


class TwoInputs(SmallNet):
    def forward(self, x, mask):
        return super().forward(x * mask)


def logits(**how):
    return SmallNet(**how).eval()(normalised())[:, 1:]


@pytest.mark.parametrize(
    ("end", "opset"),
    [
        (None, 17),
        (nn.Softmax(1), 17),
        (nn.Softmax(1), 11),  # as Transpose, Softmax, Transpose
        (nn.LogSoftmax(1), 13),
        (lambda x: x.exp() / x.exp().sum(dim=1, keepdim=True), 17),
        (lambda x: x.softmax(dim=1).argmax(dim=1), 17),
    ],
)
def test_the_logits_are_found_behind_any_softmax(export, imported, end, opset):
    export(SmallNet(end=end), opset_version=opset)
    model = imported()
    assert model.network.linear_head() is not None
    assert_same_softmax(model, logits())


@pytest.mark.parametrize("softmax", [nn.Identity(), nn.Softmax(1)])
def test_what_follows_the_last_convolution_is_kept(export, imported, softmax):
    smooth = nn.AvgPool2d(3, 1, 1)
    export(SmallNet(end=nn.Sequential(smooth, softmax)))
    assert_same_softmax(imported(), smooth(logits()))


def test_free_sizes_and_channels_last(export, imported):
    free = {"input_names": ["x"], "dynamic_axes": {"x": {0: "batch", 1: "height", 2: "width"}}}
    export(ChannelsLast(kernel=3), torch.zeros(2, 8, 32, 5), **free)
    assert_same_softmax(imported(), logits(kernel=3))


@pytest.mark.parametrize("kernel", [1, 3])
def test_a_graph_in_half_precision(export, imported, kernel):
    export(SmallNet(kernel=kernel, end=nn.Softmax(1)).half(), normalised().half())
    assert_same_softmax(imported(), logits(kernel=kernel), tolerance=0.02)


def test_a_dropout_node_is_sampled_and_all_before_it_runs_once(export, imported, tmp_path):
    export(SmallNet(middle=nn.Softsign()))
    content = onnx.load(tmp_path / "model.onnx")
    (resize,) = (node for node in content.graph.node if node.op_type == "Resize")
    dropout = helper.make_node("Dropout", [resize.input[0], "rate"], ["dropped"])
    resize.input[0] = "dropped"
    content.graph.node.insert(list(content.graph.node).index(resize), dropout)
    content.graph.initializer.append(numpy_helper.from_array(np.array(0.4, np.float32), "rate"))
    onnx.save(content, tmp_path / "model.onnx")
    model = imported()
    trunk, tail = (
        [node.op_type for node in onnx.load_from_string(graph.numpy().tobytes()).graph.node]
        for graph in (model.network.trunk_graph, model.network.tail_graph)
    )
    assert (model.dropout, trunk.count("Conv"), tail.count("Conv")) == (0.4, 2, 1)
    assert_same_softmax(model, logits(middle=nn.Softsign()))


def test_the_files_beside_it_give_its_range_view_and_classes(export, imported, tmp_path):
    export(SmallNet(outputs=4))
    data_cfg = {
        "labels": {7: "void", 20: "grass", 30: "tree", 40: "mud"},
        "color_map": {7: [0, 0, 0], 20: [0, 255, 0], 30: [0, 99, 0], 40: [0, 50, 99]},
        "learning_map": {40: 0, 20: 1, 30: 2, 7: 3},
        "learning_map_inv": {0: 40, 1: 20, 2: 30, 3: 7},
        "learning_ignore": {0: False, 1: False, 2: False, 3: True},
    }
    (tmp_path / "data_cfg.yaml").write_text(yaml.safe_dump(data_cfg))
    model = imported("--dropout", 0)
    assert (model.projection, model.classes.names) == (Projection(**VIEW), ("mud", "grass", "tree"))
    result = Segmenter.load(tmp_path / "m.safetensors", device="cpu")(POINTS)
    expected = np.array([40, 20, 30])[SmallNet(outputs=4).eval()(normalised())[0, :3].argmax(dim=0)]
    occupied = result.view.owner >= 0
    assert np.array_equal(result.view.paint(result.label)[occupied], expected[occupied])


def test_kittis_sensor_height_is_not_assumed(export, imported, tmp_path):
    export(SmallNet())
    imported()
    segmenter = Segmenter.load(tmp_path / "m.safetensors", device="cpu")
    assert "height" not in segmenter.warnings(segmenter(POINTS - [0, 0, 2, 0]))


def test_without_arch_cfg_nothing_is_assumed(export, run_import, tmp_path):
    export(SmallNet())
    (tmp_path / "arch_cfg.yaml").unlink()
    code, printed = run_import()
    assert (code, "--arch-cfg" in printed, (tmp_path / "m.safetensors").exists()) == (2, True, False)


@pytest.mark.parametrize(
    ("module", "example", "cause"),
    [
        (SmallNet(), [torch.zeros(1, 5, 32, 128)], "input is (1, 5, 32, 128), but a range view"),
        (SmallNet(inputs=8), [torch.zeros(1, 8, 16, 128)], "x, y, z, intensity is (1, 5, 16, 128)"),
        (TwoInputs(), [normalised(), torch.ones(1, 1, 16, 128)], "must have one: the range view"),
        (SmallNet(outputs=7), [], "7 outputs, but 19 classes and unlabeled need 20"),
        (SmallNet(end=nn.AvgPool2d(2)), [], "must be logits or a softmax of (1, classes, 16, 128)"),
        (SmallNet(end=nn.Sigmoid()), [], "ends in a sigmoid"),
        (SmallNet(end=lambda x: x + torch.rand_like(x)), [], "after .eval()"),
        (nn.ReLU(), [], "no floating-point convolution"),
    ],
)
def test_a_graph_that_does_not_fit_says_what_was_expected(export, run_import, module, example, cause):
    export(module, *example)
    code, printed = run_import()
    assert code == 2
    assert cause in printed


@pytest.mark.parametrize("kept", [0, 500])
def test_a_file_that_is_cut_short(export, run_import, tmp_path, kept):
    export(SmallNet())
    (tmp_path / "model.onnx").write_bytes((tmp_path / "model.onnx").read_bytes()[:kept])
    code, printed = run_import()
    assert (code, "not a whole ONNX file" in printed) == (2, True)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"img_prop": None}, "dataset.sensor.img_prop.height is missing"),
        ({"img_stds": [1, 2]}, "five numbers"),
    ],
)
def test_a_faulty_arch_cfg_is_named(export, run_import, tmp_path, changes, cause):
    export(SmallNet())
    write_arch_cfg(tmp_path, **changes)
    code, printed = run_import()
    assert (code, "arch_cfg.yaml" in printed, cause in printed) == (2, True, True)


def test_a_gpu_provider_is_chosen_where_there_is_one():
    cpu, cuda = "CPUExecutionProvider", "CUDAExecutionProvider"
    both = ["TensorrtExecutionProvider", cuda, cpu]
    assert choose_providers("auto", both) == [(cuda, {"device_id": 0}), (cpu, {})]
    assert choose_providers("cuda:1", both)[0] == (cuda, {"device_id": 1})
    assert choose_providers("cpu", both) == choose_providers("auto", [cpu]) == [(cpu, {})]
    with pytest.raises(InputError, match="onnxruntime-gpu"):
        choose_providers("cuda", [cpu])
