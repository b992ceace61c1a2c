"""Fixtures for the tests of the Python package."""

import numpy as np
import pytest


@pytest.fixture(scope="session")
def command(xarxa):
    """The command, under a name that leaves `xarxa` to the package."""
    return xarxa


@pytest.fixture
def points():
    """Five features, of which the first three decide among three classes."""
    x = np.random.default_rng(1).normal(size=(200, 5)).astype(np.float32)
    return x, x[:, :3].argmax(1)


@pytest.fixture
def trained(points):
    import xarxa

    return xarxa.train(*points, net="linear 8; relu; linear outputs", epochs=3, threads=1)


@pytest.fixture
def sales():
    """Columns of every kind, with missing cells."""
    random = np.random.default_rng(2)
    size = random.uniform(20, 200, 120).round(1)
    town = random.choice(["Girona", "Lleida", "València"], 120).astype(object)
    sold = np.datetime64("2021-01-01") + random.integers(0, 900, 120).astype("timedelta64[D]")
    garden = random.random(120) < 0.4
    price = (3 * size + 100 * (town == "Girona") + 50 * garden + random.normal(size=120)).round(2)
    size[7], town[11], sold[13] = np.nan, None, np.datetime64("NaT", "D")
    return {"size": size, "town": town, "sold": sold, "garden": garden, "price": price}
