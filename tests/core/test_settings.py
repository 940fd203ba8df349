import pytest

from ause_ros import InputError
from ause_ros.evaluation.settings import EvaluationSettings
from ause_ros.segmentation.settings import SegmenterSettings
from ause_ros.training.recipe import BUNDLED, Recipe


def test_nested_and_dotted_names_mean_the_same():
    nested = SegmenterSettings().updated({"sensor": {"height": 2}, "seed": 3.0})
    assert nested == SegmenterSettings().updated({"sensor.height": "2e0", "seed": 3})
    assert (type(nested.sensor.height), type(nested.seed)) == (float, int)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"mc_sample": 3}, "unknown setting 'mc_sample': did you mean mc_samples"),
        ({"mc_samples": 0}, "mc_samples is 0, but must be from 1 to 256"),
        ({"mc_samples": 2.5}, "whole number"),
        ({"mc_samples": True}, "whole number"),
        ({"sensor.height": "1,7"}, "sensor.height is '1,7', but must be a number"),
        ({"sensor.preset": "vlp"}, "sensor.preset is 'vlp', but must be one of"),
        ({"sensor.fov": [1]}, "a list of 2"),
        ({"sensor.fov": [10, -10]}, "sensor.fov .* lowest elevation first"),
    ],
)
def test_a_bad_setting_is_named(changes, cause):
    with pytest.raises(InputError, match=cause):
        SegmenterSettings().updated(changes)


def test_values_come_back_as_they_went():
    settings = EvaluationSettings().updated({"roi.range": [2, 30], "fields.model": ""})
    assert EvaluationSettings().updated(settings.values()) == settings


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_recipe_as_people_save_it(tmp_path, encoding):
    file = tmp_path / "recipe.yaml"
    file.write_bytes(
        "learning_rate: 1e-3\r\nlovasz: 1\r\ntrain_sequences: [00, 07, 09]\r\nterms: 研究用\r\n".encode(
            encoding
        )
    )
    assert Recipe.load(file) == Recipe(learning_rate=0.001, train_sequences=(0, 7, 9), terms="研究用")


def test_a_key_that_stands_twice_is_refused(tmp_path):
    (tmp_path / "recipe.yaml").write_text("steps: 1\nseed: 2\nsteps: 3\n")
    with pytest.raises(InputError, match=r"(?s)'steps' appears twice.*line 3"):
        Recipe.load(tmp_path / "recipe.yaml")


def test_no_bundled_recipe_trains_on_sequence_08():
    recipes = [Recipe.load(file.stem) for file in BUNDLED.glob("*.yaml")]
    assert {"finetune", "full", "paper", "starter"} <= {file.stem for file in BUNDLED.glob("*.yaml")}
    assert not any(8 in recipe.train_sequences for recipe in recipes)
