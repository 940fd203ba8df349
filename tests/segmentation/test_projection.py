import numpy as np
import pytest

from ause_ros.segmentation.projection import NOWHERE, Projection
from tests.scenes import points_of


def at(distance, yaw, pitch, intensity=0.5):
    yaw, pitch = np.radians([yaw, pitch])
    return [
        *(distance * np.array([np.cos(pitch) * np.cos(yaw), np.cos(pitch) * np.sin(yaw), np.sin(pitch)])),
        intensity,
    ]


def test_it_is_salsanexts_projection(street):
    points = points_of(street[0])
    x, y, z, _ = points.astype(float).T
    distance = np.sqrt(x * x + y * y + z * z)
    column = np.floor(1024 * (1 - np.arctan2(y, x) / np.pi)).clip(0, 2047)
    row = np.floor(64 * (3 - np.degrees(np.arcsin(z / distance))) / 28).clip(0, 63)
    view = Projection()(points)
    assert (view.pixel == row * 2048 + column).mean() > 0.9995  # float32 decides the rest
    nearest = np.full(64 * 2048, np.inf)
    np.minimum.at(nearest, view.pixel, distance)
    assert view.image[0].ravel() == pytest.approx(np.nan_to_num(nearest, posinf=0), rel=1e-6)


def test_ties_go_by_intensity_and_not_by_order():
    points = np.array([at(10, 5, -5, 0.9), at(10, 5, -5, 0.2)])
    assert Projection()(points).image[4].max() == Projection()(points[::-1]).image[4].max() == np.float32(0.2)


def test_points_without_a_return_or_far_out_of_view_get_no_pixel():
    view = Projection()(
        np.array(
            [[np.nan, 0, 0, 0], [np.inf, 1, 1, 0], [0, 0, 0, 0], at(0.1, 0, 0), at(9, 0, 15), at(9, 0.1, 4)]
        )
    )
    assert view.pixel.tolist() == [NOWHERE] * 5 + [1023]
    assert view.returns == 2


def test_a_hidden_point_takes_the_nearest_neighbour_within_a_metre():
    # The second hides behind the first, next to the third across the seam. The fourth is alone.
    view = Projection()(
        np.array([at(5, 179.95, -5), at(20, 179.95, -5), at(20.3, -179.95, -5), at(40, 179.95, -5)])
    )
    source, seen = view.sources()
    assert seen.tolist() == [True, True, True, False]
    assert source.tolist() == view.pixel[[0, 2, 2, 0]].tolist()


def test_another_field_of_view_keeps_the_resolution():
    other = Projection().covering(-15, 15)
    assert (other.height, other.row_pitch, other.fov_up, other.fov_down) == (70, 28 / 64, 15.25, -15.375)
