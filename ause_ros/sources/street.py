"""A simulated street, ray-cast as an HDL-64E would see it, with SemanticKITTI's ids."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ause_ros.core.cloud import XYZ, Cloud
from ause_ros.core.jit import compiled
from ause_ros.core.scan import Scan, Source
from ause_ros.core.stamps import EPOCH, PERIOD
from ause_ros.sources.file_source import FRAME

CAR, PERSON, ROAD, SIDEWALK, BUILDING, FENCE = 10, 30, 40, 48, 50, 51
TRUCK, BUS, BICYCLE, BICYCLIST = 18, 20, 11, 31
VEGETATION, TRUNK, TERRAIN, POLE, SIGN = 70, 71, 72, 80, 81
BOX, COLUMN, BALL = range(3)
REACH, LENGTH = 80.0, 40  # m: of the beams, and of the drive
# A sensor is its beams' elevations in degrees, its columns, and its height in metres.
Sensor = tuple[np.ndarray, int, float]
HDL_64E: Sensor = np.append(np.linspace(2.4, -8.3, 32), np.linspace(-8.8, -24.3, 32)), 2000, 1.73
PLANTED = {CAR: VEGETATION, BUILDING: FENCE, VEGETATION: BUILDING}  # what it is: how it is labelled
# Intensity and its deviation, and how deep a beam goes in, in metres.
SURFACES = {
    CAR: (0.12, 0.12, 0.03),
    TRUCK: (0.25, 0.1, 0.01),
    BUS: (0.2, 0.12, 0.01),
    BICYCLE: (0.2, 0.12, 0.03),
    BICYCLIST: (0.22, 0.1, 0.03),
    PERSON: (0.25, 0.1, 0.03),
    ROAD: (0.24, 0.06, 0.01),
    SIDEWALK: (0.3, 0.06, 0.01),
    BUILDING: (0.3, 0.08, 0.01),
    FENCE: (0.3, 0.12, 0.02),
    VEGETATION: (0.35, 0.13, 0.25),
    TRUNK: (0.3, 0.09, 0.02),
    TERRAIN: (0.4, 0.08, 0.08),
    POLE: (0.3, 0.12, 0.0),
    SIGN: (0.9, 0.15, 0.0),
}


class Solid(NamedTuple):
    kind: int  # its class
    shape: int
    centre: tuple[float, float, float]  # z from the road up
    size: tuple[float, float, float]
    gaps: float = 0.0  # the share of beams that pass through


class Street(Source):
    """A source of scans, a metre apart. With `planted`, three objects carry a wrong label.

    A `varied` street is for training. It has more kinds of traffic, and a random 64-beam sensor.
    """

    name, labelled, recorded = "simulated street", True, False

    def __init__(self, scans: int = 30, seed: int = 0, planted: bool = False, varied: bool = False) -> None:
        self.warnings: list[str] = []
        self._scans, self._seed = scans, seed
        rng = np.random.default_rng(seed)
        road = Solid(ROAD, BOX, (0, 0, -0.5), (400, 400, 1))
        solids = [road, *_roadside(rng, -1, varied), *_roadside(rng, 1, varied)]
        self._beams, self._columns, self._height = _random_sensor(rng) if varied else HDL_64E
        if varied:
            solids += _traffic(rng)
        kinds, self._shapes, self._centres, self._sizes, self._gaps = map(np.array, zip(*solids, strict=True))
        self._surfaces = np.array([SURFACES[kind] for kind in kinds])
        self._surfaces *= rng.uniform((0.8, 0.6, 0.3), (1.2, 1.3, 1.3), self._surfaces.shape)
        if varied:  # mown lawns, and a sensor that sees brightness differently
            self._surfaces[kinds == TERRAIN, 2] *= rng.uniform(0.1, 1)
            self._surfaces[:, 1] *= rng.uniform(0.3, 1)
        self._labels = kinds.astype(np.uint32)
        for kind, label in PLANTED.items() if planted else ():
            in_view = (kinds == kind) & (self._centres[:, 2] - self._sizes[:, 2] / 2 < 1)  # no tree crowns
            away = np.where(in_view, np.linalg.norm(self._centres - (12, 0, 0), axis=1), np.inf)
            parts = (self._centres[:, :2] == self._centres[away.argmin(), :2]).all(axis=1)
            self._labels[parts & (kinds == kind)] = label

    def __len__(self) -> int:
        return self._scans

    def read(self, start: int = 0, stop: int | None = None) -> Iterator[Scan]:
        return map(self.scan, range(self._scans)[start:stop])

    def scan(self, number: int) -> Scan:
        rng = np.random.default_rng([self._seed, number])
        pitch = np.radians(self._beams)[:, None]
        yaw = np.linspace(np.pi, -np.pi, self._columns, endpoint=False) - rng.uniform(0, 0.003, (64, 1))
        pitch = pitch + 0.003 * np.sin(yaw + rng.uniform(0, 6.3, (64, 1)))
        rays = np.stack([np.cos(pitch) * np.cos(yaw), np.cos(pitch) * np.sin(yaw), np.sin(pitch)], -1)
        rays = rays.reshape(-1, 3)
        centres = self._centres - (number % LENGTH, 0, self._height)
        distance, solid = _cast(
            rays, rng.random(len(rays)), self._shapes, centres, self._sizes / 2, self._gaps
        )
        hit = (distance < REACH) & (rng.random(len(rays)) > 0.02)
        rays, distance, solid = rays[hit], distance[hit], solid[hit]
        shine, speckle, depth = self._surfaces[solid].T
        distance = distance + rng.normal(0, 0.012, len(solid)) + rng.exponential(depth)
        columns = [*(rays.T * distance), rng.normal(shine, speckle).clip(0, 0.99)]
        fields = dict(zip((*XYZ, "intensity"), np.array(columns, np.float32), strict=True))
        points = Cloud(fields, EPOCH + number * PERIOD, FRAME)
        return Scan(f"{number:06}", points, points.with_fields(label=self._labels[solid]))


def _random_sensor(rng: np.random.Generator) -> Sensor:
    beams = np.linspace(rng.uniform(8, 24), rng.uniform(-32, -16), 64)
    return beams, int(rng.choice([1024, 1536, 2048])), rng.uniform(0.9, 2.4)


def _traffic(rng: np.random.Generator) -> Iterator[Solid]:
    """Trucks, buses and cyclists, and a row of tall buildings. All stand clear of the sensor."""
    u = rng.uniform

    def places(count: int, nearest: float) -> Iterator[tuple[float, float]]:
        return ((u(-22, 22), rng.choice([-1, 1]) * u(nearest, 6)) for _ in range(count))

    for x, y in places(int(rng.integers(1, 3)), 3):
        kind, length, top, floor = rng.choice([TRUCK, TRUCK, BUS]), u(4, 10), u(2.3, 3.7), u(0.35, 0.9)
        yield Solid(kind, BOX, (x, y, (top + floor) / 2), (length, 2.4, top - floor), u(-0.1, 0.15))
        yield Solid(kind, BOX, (x + length / 2 + 1.1, y, 1.4), (1.9, 2.2, u(1.6, 2.1)), u(0, 0.2))  # the cab
        for along in -0.35 * length, 0.55 * length:
            yield from (Solid(kind, BALL, (x + along, y + side, 0.5), (1.05, 0.5, 1.05)) for side in (-1, 1))
    for x, y in places(3, 1.2):
        kind = rng.choice([BICYCLE, BICYCLIST, BICYCLIST])
        yield from (Solid(kind, BALL, (x + end, y, 0.35), (0.7, 0.1, 0.7), 0.5) for end in (-0.55, 0.55))
        yield Solid(kind, BOX, (x, y, 0.65), (1.0, 0.06, 0.6), 0.6)
        if kind == BICYCLIST:
            yield Solid(kind, BALL, (x - 0.1, y, 0.7), (0.5, 0.42, 0.95))
            yield Solid(kind, BALL, (x, y, 1.25), (u(0.4, 0.7), 0.5, 0.7))
            yield Solid(kind, BALL, (x + 0.15, y, u(1.6, 1.75)), (0.22, 0.2, 0.26))
    y, top = rng.choice([-1, 1]) * u(14, 24), u(6, 20)
    yield Solid(BUILDING, BOX, (u(-30, 30), y, top / 2), (u(15, 50), 10, top), u(-0.1, 0.1))


def _roadside(rng: np.random.Generator, side: int, varied: bool) -> Iterator[Solid]:
    def standing(kind: int, shape: int, x: float, y: float, z: float, *size: float) -> Solid:
        return Solid(kind, shape, (x, side * y, z + size[2] / 2), (size[0], size[1], size[2]))

    def along(least: float, most: float) -> np.ndarray:
        places = rng.uniform(least, most, 30).cumsum() - 45
        return places[places < LENGTH + 45]

    u = rng.uniform
    kerb, step = u(1.6, 7), u(0.05, 0.16)
    path = kerb + u(0.8, 3) * (rng.random() < (0.6 if varied else 0.25))  # perhaps behind a strip of grass
    lawn = path + u(1.2, 3.5 if varied else 6)
    yield standing(TERRAIN, BOX, 0, kerb + 100.01, 0, 400, 200, step - 0.002)
    yield standing(SIDEWALK, BOX, 0, (path + lawn) / 2, 0, 400, lawn - path, step)
    for x in along(8, 25):
        yield standing(TERRAIN, BALL, x, lawn + 8, -1, u(10, 25), 16, u(1.3, 1.9))
    for x in along(6, 18):
        y = kerb - 1 if kerb > 4 else lawn + 2
        yield standing(CAR, BOX, x, y, 0.25, u(3.8, 4.6), 1.75, 0.65)._replace(gaps=u(0, 0.1))
        yield standing(CAR, BALL, x, y, 0.2, 3.4, 1.7, u(1.25, 1.5))._replace(gaps=u(0.1, 0.4))
    for x in along(15, 24):
        yield standing(BUILDING, BOX, x, lawn + u(8, 20), 0, u(9, 15), 10, u(5, 10))
    for x in along(4, 14):
        y, girth, stem, crown = lawn + u(0.5, 7), u(0.2, 0.9), u(1.6, 3.2), u(2.5, 6)
        yield standing(TRUNK, COLUMN, x, y, 0, girth, girth, stem + 0.5)
        yield standing(VEGETATION, BALL, x, y, stem, crown, crown, crown)._replace(gaps=u(0, 0.3))
    for x in along(7, 16):
        if rng.random() < 0.4:
            yield standing(FENCE, BOX, x, lawn + u(0, 3), 0, u(4, 9), 0.06, u(0.9, 1.9))._replace(
                gaps=u(-0.3, 0.6)
            )
        else:
            yield standing(VEGETATION, BALL, x, lawn + u(2, 8), -0.6, u(2, 9), u(1.2, 4), u(1.6, 4))
    for x in along(4, 14):
        y, girth, top, plate = u(kerb + 0.3, lawn + 1), u(0.05, 0.18), u(0.8, 2.4), u(0.45, 1.1)
        signed = rng.random() < 0.6
        yield standing(POLE, COLUMN, x, y, 0, girth, girth, top if signed else 6)
        if signed:
            across = (0.04, plate) if rng.random() < 0.7 else (plate, 0.04)
            yield standing(SIGN, BOX if rng.random() < 0.6 else BALL, x, y, top, *across, plate)
    for x in along(20, 50):
        yield standing(PERSON, BALL, x, u(path + 0.4, lawn), 0, 0.35, 0.55, u(1.6, 1.95))


@compiled
def _cast(
    rays: np.ndarray,
    dice: np.ndarray,
    shapes: np.ndarray,
    centres: np.ndarray,
    halves: np.ndarray,
    gaps: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """How far each ray goes, and which solid stops it."""
    distance, solid = np.full(len(rays), np.inf), np.zeros(len(rays), np.int64)
    for s in range(len(shapes)):
        round_axes = (0, 2, 3)[shapes[s]]  # the others are bounded by planes
        bulk = np.hypot(halves[s, 0], halves[s, 1])
        for i in range(len(rays)):
            if abs(rays[i, 0] * centres[s, 1] - rays[i, 1] * centres[s, 0]) > bulk or dice[i] < gaps[s]:
                continue
            enter, leave, a, b, c = 0.0, np.inf, 0.0, 0.0, -1.0
            for axis in range(3):  # in the solid's own units
                origin, step = -centres[s, axis] / halves[s, axis], rays[i, axis] / halves[s, axis]
                if axis < round_axes:
                    a, b, c = a + step * step, b + origin * step, c + origin * origin
                else:
                    near, far = (-1 - origin) / step, (1 - origin) / step
                    enter, leave = max(enter, min(near, far)), min(leave, max(near, far))
            if round_axes:
                if b * b < a * c:
                    continue
                root = np.sqrt(b * b - a * c)
                enter, leave = max(enter, (-b - root) / a), min(leave, (-b + root) / a)
            if 0 < enter < min(leave, distance[i]):
                distance[i], solid[i] = enter, s
    return distance, solid
