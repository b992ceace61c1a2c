"""Models in threads and in other processes, and the library beside PyTorch."""

import copy
import gc
import importlib.util
import os
import pickle
import signal
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import xarxa
from support.command import ROOT

START = """
import numpy as np
x = np.random.default_rng(0).normal(size=(512, 128)).astype(np.float32)
y = x[:, :3].argmax(1)

def fit(seed, **more):
    import xarxa
    net = "linear 256; relu; linear outputs"  # wide enough to be shared among threads
    return xarxa.train(x, y, net=net, batch=256, threads=2, seed=seed, **{"epochs": 1} | more)

def answer(model):
    return model.predict(x, threads=2, batch=256).tobytes()
"""


def start_script(tmp_path, code):
    (tmp_path / "script.py").write_text(START + textwrap.dedent(code))
    environment = os.environ | {"PYTHONPATH": str(ROOT / "python")}
    line = [sys.executable, "-X", "faulthandler", tmp_path / "script.py"]
    return subprocess.Popen(
        line, env=environment, text=True, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )


def output_of(process):
    try:
        output, errors = process.communicate(timeout=200)
    finally:
        process.kill()
    assert process.returncode == 0, errors
    assert "Exception ignored" not in errors
    return output.split()


def test_a_pickle_or_a_copy_is_the_whole_model_and_shares_nothing(sales):
    model = xarxa.train(sales, target="town", epochs=2, threads=1)
    model.remark = "mine"
    expected = model.predict(sales)
    for other in (pickle.loads(pickle.dumps(model)), copy.copy(model), copy.deepcopy(model)):
        assert np.array_equal(other.predict(sales), expected)
        assert (other.classes, other.history, other.remark) == (
            model.classes,
            model.history,
            "mine",
        )
        assert other.report() == model.report()
        other.train(sales, epochs=1)
    assert np.array_equal(model.predict(sales), expected)


def test_a_trainer_and_a_stream_cannot_be_pickled():
    model = xarxa.Model("input 6x2; gru 3")
    for each in (model.trainer(), model.stream()):
        with pytest.raises(TypeError, match="its model can"):
            copy.deepcopy(each)


def test_threads_share_a_model_and_train_their_own(trained, points):
    def work(seed):
        own = xarxa.train(*points, net="linear outputs", seed=seed, threads=1)
        rows = [trained.predict(row, threads=1).tobytes() for row in points[0]]
        return own.predict(points[0]).tobytes(), rows

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(8))) == list(map(work, range(8)))


def test_a_model_answers_with_its_old_weights_while_it_is_trained(trained, points):
    before = trained.predict(points[0])

    def meanwhile(_):
        with ThreadPoolExecutor(1) as pool:
            assert np.array_equal(pool.submit(trained.predict, points[0]).result(), before)
            with pytest.raises(RuntimeError, match="being trained"):
                pool.submit(trained.train, *points).result()

    trained.train(*points, epochs=2, callback=meanwhile)
    assert not np.array_equal(trained.predict(points[0]), before)


def test_a_model_may_be_closed_under_other_threads(trained, points):
    begun = threading.Barrier(4)

    def predict():
        begun.wait()
        with pytest.raises(ValueError, match="closed"):
            while True:
                trained.predict(points[0], threads=1)

    with ThreadPoolExecutor(3) as pool:
        users = [pool.submit(predict) for _ in range(3)]
        begun.wait()
        trained.train(
            *points, epochs=20, callback=lambda each: each["epoch"] == 10 and trained.close()
        )
        [each.result() for each in users]
    assert repr(trained) == "<xarxa.Model, closed>"


def test_training_releases_the_gil(points):
    """This thread would otherwise get it back only at a callback, and none lets go of it."""
    seen, begun = [], threading.Event()

    def callback(record):
        begun.set()
        return bool(seen) or record["epoch"] == 20000

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        with ThreadPoolExecutor(1) as pool:
            run = pool.submit(
                xarxa.train,
                *points,
                net="linear outputs",
                epochs=10**6,
                threads=1,
                callback=callback,
            )
            begun.wait()
            seen.append(run.done())
    finally:
        sys.setswitchinterval(interval)
    assert len(run.result().history) < 20000


def test_nothing_of_the_librarys_outlives_its_use(points, sales):
    def handles():
        for _ in range(3):  # each collection lets go of what the last one's handles needed
            gc.collect()
        return sum(type(each) is xarxa._library.Handle for each in gc.get_objects())

    before = handles()
    model = xarxa.train(sales, target="price", epochs=1, folds=2)
    model.predict(sales), model.evaluate(sales, importance=True), model.report()
    model.trainer(batch=120).step(sales)
    model.cycle = model
    with pytest.raises(ValueError, match="class"):
        xarxa.train(points[0], np.zeros(200, int))
    del model
    assert handles() == before


def test_an_exit_during_a_daemons_training_and_a_late_finaliser_do_no_harm(tmp_path):
    code = """
    import gc, threading

    class Service:
        def __del__(self):
            try:
                answer(self.model)
            except Exception:
                pass  # its handles may have been finalised first

    for first in (fit(0), None):
        service = Service()
        service.model, service.cycle = first or fit(0), service
        answer(service.model)
        del service, first
        gc.collect()
    begun = threading.Event()
    more = {"epochs": 10**6, "callback": lambda _: begun.set()}
    threading.Thread(target=fit, args=[0], kwargs=more, daemon=True).start()
    begun.wait()
    print("end")
    """
    assert output_of(start_script(tmp_path, code)) == ["end"]


def test_a_ctrl_c_while_something_is_freed_is_not_lost(tmp_path):
    code = """
    import signal, time
    from xarxa._library import Handle
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        Handle(lambda pointer: signal.raise_signal(signal.SIGINT))
        for _ in range(2000):
            time.sleep(0.01)
    except KeyboardInterrupt:
        print("stopped")
    """
    assert output_of(start_script(tmp_path, code)) == ["stopped"]


def test_a_real_ctrl_c_leaves_a_checkpoint_and_a_model(tmp_path):
    code = f"""
    import signal
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    tell = lambda record: record["epoch"] == 1 and print("begun", flush=True)
    model = fit(0, epochs=10**6, callback=tell, out={str(tmp_path / "run")!r})
    import xarxa
    print(model.run["stopped_by"], answer(model) == answer(xarxa.load({str(tmp_path / "run")!r})))
    """
    process = start_script(tmp_path, code)
    assert process.stdout.readline() == "begun\n"
    process.send_signal(signal.SIGINT)
    assert output_of(process) == ["interrupted", "True"]
    assert (tmp_path / "run/checkpoint.safetensors").exists()


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_children_train_and_predict_after_the_parents_threads_have(tmp_path, method):
    code = f"""
    import multiprocessing

    def inherited(_):
        return answer(model)

    if __name__ == "__main__":
        model = fit(0)
        expected = answer(model)
        with multiprocessing.get_context("{method}").Pool(2) as pool:
            print(answer(pool.apply(fit, [0])) == expected, pool.apply(answer, [model]) == expected)
            print("{method}" != "fork" or pool.map(inherited, range(4)) == [expected] * 4)
        print(answer(fit(0)) == expected)
    """
    assert output_of(start_script(tmp_path, code)) == ["True"] * 4


def need(name):
    if not importlib.util.find_spec(name):
        pytest.skip(f"{name} is not installed")


@pytest.mark.oracle
def test_joblib_runs_jobs_and_keeps_models(tmp_path):
    need("joblib")
    code = f"""
    import joblib
    expected = [answer(fit(seed)) for seed in range(3)]
    for backend in ("loky", "threading", "multiprocessing"):
        models = joblib.Parallel(2, backend=backend)(map(joblib.delayed(fit), range(3)))
        print(list(map(answer, models)) == expected)
    joblib.dump(models[0], {str(tmp_path / "model.joblib")!r})
    print(answer(joblib.load({str(tmp_path / "model.joblib")!r})) == expected[0])
    """
    assert output_of(start_script(tmp_path, code)) == ["True"] * 4


@pytest.mark.oracle
@pytest.mark.parametrize("order", ["torch, xarxa", "xarxa, torch"])
def test_it_lives_beside_pytorch(tmp_path, order):
    need("torch")
    code = f"""
    import {order}
    torch.set_num_threads(2)
    inputs = torch.from_numpy(x)
    product = inputs @ inputs.T
    model = fit(0, normalize="none")
    nn = torch.nn
    module = nn.Sequential(nn.Linear(128, 256), nn.ReLU(), nn.Linear(256, 3))
    module.load_state_dict({{k: torch.from_numpy(v) for k, v in model.state_dict().items()}})
    print(np.allclose(module(inputs).detach(), model.predict(inputs, raw=True), atol=1e-4))
    model.load_state_dict(dict(module.named_parameters()))
    print(torch.equal(inputs @ inputs.T, product), torch.get_num_threads() == 2)
    print(answer(model) == answer(fit(0, normalize="none")))
    print(float(torch.tensor(1e-40) * 2) > 0)  # no thread is left flushing tiny numbers to zero
    torch.set_num_threads(1)
    print(fit(0).run["threads"] == 2 and torch.get_num_threads() == 1)
    """
    assert output_of(start_script(tmp_path, code)) == ["True"] * 6
