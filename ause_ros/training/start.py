"""The model that training starts from: a new one, or a model file adapted to the recipe."""

from dataclasses import replace
from typing import Any

from ause_ros.core.classes import ClassSet
from ause_ros.core.errors import InputError
from ause_ros.segmentation.model import Model
from ause_ros.segmentation.projection import Projection
from ause_ros.training.recipe import Recipe
from ause_ros.training.store import DatasetStatistics


def load_base(recipe: Recipe) -> Model | None:
    """The model that the recipe fine-tunes, if any."""
    if not recipe.start_from:
        if recipe.self_training or recipe.sigma_only:
            raise InputError("self_training and sigma_only need a model: give start_from")
        return None
    return Model.load(None if recipe.start_from == "starter" else recipe.start_from)


def classes_to_predict(recipe: Recipe, base: Model | None) -> ClassSet:
    if base is None:
        return ClassSet.load(recipe.classes or "semantickitti")
    classes = ClassSet.load(recipe.classes) if recipe.classes else base.classes
    if classes != base.classes and (recipe.sigma_only or recipe.self_training or base.network.external):
        raise InputError(f"classes cannot change here: it must stay that of {base.name}. Give label_classes")
    return classes


def initial_model(
    recipe: Recipe, base: Model | None, classes: ClassSet, projection: Projection, data: DatasetStatistics
) -> Model:
    """A new model, or `base` with the recipe's classes. It remembers the recipe's sensor."""
    shared: dict[str, Any] = {
        "dropout": recipe.dropout,
        "classes": classes,
        "projection": projection,
        "statistics": data.input_statistics(),
        "sensor": recipe.sensor.to_remember(),
        "balanced_masks": base.balanced_masks if base else recipe.architecture == "beamunet",
    }
    if base is None:
        options: dict[str, Any] = {"width": recipe.width}
        if recipe.dropout_throughout:
            options["dropout_throughout"] = True
        return Model(recipe.architecture, options, normalisation=data.normalisation(), **shared)
    options = {**base.options, "sigma": True} if "sigma" in base.options else base.options
    model = replace(base, options=options, promise=None, **shared)
    _carry_over(base, model)
    return model


def _carry_over(base: Model, model: Model) -> None:
    """Every weight that `base` has. In layers with a row a class, rows follow the classes' names."""
    one_more = type(model.network)(len(model.classes) + 1, model.normalisation, **model.options).state_dict()
    shared = [name for name in model.classes.names if name in base.classes.names]
    new_rows, old_rows = ([m.classes.names.index(name) for name in shared] for m in (model, base))
    weights = model.network.state_dict()
    for key, old in base.network.state_dict().items():
        if one_more[key].shape == weights[key].shape:
            weights[key].copy_(old)
        else:
            weights[key][new_rows] = old[old_rows]
