"""Short trainings on a device, and how far they end from the same on `cpu`."""

import json
import subprocess

import numpy as np

from support.tensors import read_tensors

MLP = "input 2x6x6; linear 40; relu; dropout 0.25; linear 20; tanh; linear 3"
# A bias just before a batch norm has no gradient but rounding, which Adam would turn into steps.
CNN = (
    "input 2x6x6; conv 8 pad=1 bias=no; batchnorm; relu name=stem; conv 8 pad=1; add stem; "
    "maxpool 2; relu; conv 9 kernel=2; relu; flatten; linear 3"
)
SAMPLES, BATCH, EPOCHS = 110, 20, 2


class Target:
    """The command with a device, and the variables that make that device appear."""

    def __init__(self, xarxa, device, variables):
        self.xarxa, self.device, self.variables = xarxa, device, variables

    def _call(self, method, arguments, env, options):
        variables = {**self.variables, **(env or {})}
        return method(*arguments, "--device", self.device, env=variables, **options)

    def __call__(self, *arguments, env=None, **options):
        return self._call(self.xarxa, arguments, env, options)

    def json(self, *arguments, env=None, **options):
        return self._call(self.xarxa.json, arguments, env, options)

    def fails(self, *arguments, env=None, **options):
        return self._call(self.xarxa.fails, arguments, env, options)

    def counts(self, *arguments, env=None):
        """What the stand-in driver saw."""
        result = self(*arguments, env={"STAND_IN_COUNTS": 1, **(env or {})})
        return next(json.loads(line) for line in result.stderr.splitlines() if line[:1] == "{")

    def counts_of_an_epoch(self, *arguments, env=None):
        """Those of a run's second. A first run fills the cache, so the others start alike."""
        self(*arguments, "--epochs", 1, env=env)
        one, two = (self.counts(*arguments, "--epochs", epochs, env=env) for epochs in (1, 2))
        return {name: two[name] - one[name] for name in two}


def run_fast_cases(target, *words):
    """What gpu_fast prints; none may fail."""
    result = subprocess.run(
        [target.xarxa.path.parent / "tests/gpu/gpu_fast", target.device, *map(str, words)],
        env=target.xarxa.environment(target.variables), capture_output=True, text=True, check=False,
    )  # fmt: skip
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def write_images(folder):
    random = np.random.default_rng(0)
    labels = np.arange(SAMPLES + 30) % 3
    x = random.normal(size=(3, 2, 6, 6))[labels] + random.normal(size=(len(labels), 2, 6, 6))
    x, path = x.astype(np.float32), folder / "images.npz"
    np.savez(path, x_train=x[30:], y_train=labels[30:], x_test=x[:30], y_test=labels[:30])
    return path


def training(folder, network, name="run"):
    """The arguments of a training whose last batch is short, and whose rate changes every step."""
    recipe = ("--epochs", EPOCHS, "--batch", BATCH, "--schedule", "cosine", "--lr", 0.01)
    return ("train", "--data", write_images(folder), "--net", network, *recipe, "--threads", 1,
            "--out", folder / name, "--force")  # fmt: skip


def weights(run):
    tensors = sorted(read_tensors(run / "model.safetensors").items())
    return np.concatenate([values.ravel() for _, values in tensors])


def assert_matches_cpu(xarxa, folder, network, *options):
    """Twelve steps move a weight by up to 0.06. Rounding leaves about 1e-6, and Adam enlarges that
    where a gradient nearly cancels; one step at a stale rate would leave 1e-3."""
    xarxa(*training(folder, network, "cpu"), *options)
    expected, actual = (read_tensors(folder / run / "model.safetensors") for run in ("cpu", "run"))
    assert expected.keys() == actual.keys()
    for name, values in expected.items():
        np.testing.assert_allclose(
            actual[name], values, rtol=0, atol=1e-4, equal_nan=False, err_msg=name
        )
