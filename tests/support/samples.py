"""Small seeded data sets that a network can learn in a moment."""

import numpy as np


def write_clusters(path, count=120):
    """Five features far from zero, in three classes, with a test part of 30."""
    random = np.random.default_rng(0)
    labels = np.arange(count + 30) % 3
    x = (100 + 8 * np.eye(3, 5)[labels] + random.normal(size=(len(labels), 5))).astype(np.float32)
    np.savez(path, x_train=x[30:], y_train=labels[30:], x_test=x[:30], y_test=labels[:30])
    return path


def write_plane(path):
    """Two linear targets of four features, in the hundreds, with a test part of 30."""
    random = np.random.default_rng(0)
    x = random.normal(size=(150, 4)).astype(np.float32)
    y = (500 + 100 * x @ random.normal(size=(4, 2))).astype(np.float32)
    np.savez(path, x_train=x[30:], y_train=y[30:], x_test=x[:30], y_test=y[:30])
    return path


MANY_CATEGORIES = "linear 20 name=first; tanh; linear 1 name=last"


def write_many_categories(path):
    """A table that is worth a lookup: numbers between columns of categories, some cells missing."""
    random = np.random.default_rng(0)
    lines = ["shop,size,item,colour,y"]
    for i in range(600):
        shop, item, size = i % 40, random.integers(70), random.normal()
        cells = [f"s{shop}" * (i % 9 > 0), f"{size:.3f}", f"i{item}", "ab"[i % 2] * (i % 7 > 0)]
        lines.append(",".join([*cells, f"{np.sin(shop) + np.cos(item) + size:.3f}"]))
    path.write_text("\n".join(lines) + "\n")
    return path


PROMOTIONS = (
    *("--series", "store", "--known", "promo", "--window", 4, "--horizon", 2),
    *("--quantiles", "0.1,0.9", "--optimizer", "sgd", "--lr", 0.1, "--epochs", 2, "--batch", 20),
)


def write_promotions(path):
    """Two stores' sales, for PROMOTIONS."""
    generator = np.random.default_rng(0)
    promo = generator.integers(0, 2, 112)
    sales = 100 + 50 * promo + generator.normal(0, 2, len(promo))
    rows = (f"{'ab'[i % 2]},{promo[i]},{sales[i]:.2f}\n" for i in range(len(promo)))
    path.write_text("store,promo,sales\n" + "".join(rows))
    return path
