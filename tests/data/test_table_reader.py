"""A table gives the same inputs however it was saved, or else a message that names the cause."""

import csv
import datetime
import gzip
import io
import json
import unicodedata

import numpy as np
import pytest

from support.tensors import change_metadata, read_metadata

NAMES = ["day", "región", "units", "change", "price"]
ROWS = [
    (
        datetime.date(2023, 1, 1) + datetime.timedelta(days=11 * i),
        ["Nord", "Süd", "São Paulo, SP"][i % 3],
        900 + 37 * i,
        (i * 7 % 19 - 9) / 4,
        1000.25 + i * i,
    )
    for i in range(30)
]


def save(delimiter=",", end="\n", number=str, date=str, names=NAMES, quoting=csv.QUOTE_MINIMAL):
    stream = io.StringIO()
    writer = csv.writer(stream, delimiter=delimiter, lineterminator=end, quoting=quoting)
    writer.writerows([names] if names else [])
    writer.writerows([date(day), region, *map(number, rest)] for day, region, *rest in ROWS)
    return stream.getvalue()


def dates(form):
    return save(date=lambda day: day.strftime(form))


def swap_marks(text):
    return text.translate(str.maketrans(",.", ".,"))


CLEAN = save()
HEADER, BODY = CLEAN.split("\n", 1)
WAYS = {
    "semicolons": save(";"),
    "tabs": save("\t"),
    "bars": save("|"),
    "spaces": save(" ").replace(" ", "   ").replace("São   Paulo,   SP", "São Paulo, SP"),
    "blanks after commas": CLEAN.replace(",", ", ").replace(",  SP", ", SP"),
    "all quoted": save(quoting=csv.QUOTE_ALL),
    "CRLF": save(end="\r\n"),
    "CR": save(end="\r"),
    "no last newline": CLEAN[:-1],
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": save("\t", "\r\n").encode("utf-16"),
    "UTF-16 unmarked": CLEAN.encode("utf-16-be"),
    "Windows-1252": save(";").encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN[:200]) + CLEAN[200:],
    "decimal commas": save(";", number=lambda x: swap_marks(str(x))),
    "quoted decimal commas": save(number=lambda x: swap_marks(str(x))),
    "thousands": save(number="{:,}".format),
    "thousands with points": save(";", number=lambda x: swap_marks(f"{x:,}")),
    "thousands with spaces": save(number=lambda x: f"{x:,}".replace(",", "\u00a0")),
    "exponents": save(number="{:E}".format),
    "currency": save(number=lambda x: f"(${-x})" if x < 0 else f"{x} €"),
    "per cent": save(number=lambda x: f"{100 * x}%"),
    "minus signs": save(number=lambda x: str(x).replace("-", "\u2212")),
    "trailing minus": save(number=lambda x: f"{-x}-" if x < 0 else x),
    "day first": dates("%d/%m/%Y"),
    "month first": dates("%m/%d/%y"),
    "dotted dates": dates("%d.%m.%Y"),
    "month names": dates("%a, %b %d, %Y"),
    "midnight": dates("%Y-%m-%dT00:00:00Z"),
    "title": "Sales, by day\n\nExported: today\n" + CLEAN,
    "padded title": "Sales,,,,\n,,,,\n" + CLEAN,
    "sep line": "sep=;\n" + save(";"),
    "empty rows": CLEAN.replace("\n", "\n,,,,\n  \n"),
    "trailing delimiters": CLEAN.replace("\n", ",\n"),
    "totals and remarks": CLEAN + "Total,,43095,1,38562.5\nSource: the ledger\n",
    "repeated header": CLEAN.replace("\n2023-03-08", f"\n{HEADER}\n2023-03-08"),
    "capitals": HEADER.upper() + "\n" + BODY,
    "respelled categories": CLEAN[:300]
    + CLEAN[300:].replace("Nord", "NORD.").replace("Süd", "SÜD"),
    "index column": f",{HEADER}\n" + "".join(f"{i},{r}\n" for i, r in enumerate(BODY.splitlines())),
    "constant column": CLEAN.replace("\n", ",checked\n").replace("checked", "remark", 1),
}


@pytest.mark.parametrize("way", WAYS)
def test_a_table_trains_the_same_however_it_is_saved(train, write, way):
    clean, other = (train(write(text), "--target", "price") for text in (CLEAN, WAYS[way]))
    assert (other["train_loss"], other["val_rmse"]) == (clean["train_loss"], clean["val_rmse"])


def test_a_model_reads_its_table_however_it_is_saved(xarxa, train, write, inputs):
    train(write(CLEAN), "--target", "price", "--normalize", "none")
    actual = inputs(write(CLEAN))
    days = np.array([(row[0] - datetime.date(1970, 1, 1)).days for row in ROWS])
    assert np.array_equal(actual[:, 0], days)
    assert np.allclose(actual[:, 3], np.sin(2 * np.pi * days / 7), atol=1e-6)
    assert np.array_equal(actual[:, 5:8], np.eye(3)[[0, 2, 1] * 10])
    assert np.array_equal(actual[:, 8:], [row[2:4] for row in ROWS])
    texts = [text for way, text in WAYS.items() if way != "empty rows"]  # those get answers too
    paths = [write(content, f"{i}.csv") for i, content in enumerate([*texts, BODY])]
    rows = xarxa.json("predict", paths[0].parent / "run", *paths, "--layer", 0)["predictions"]
    seen = np.array([row["values"] for row in rows], "f4")
    assert np.array_equal(seen, np.tile(actual, (len(paths), 1)))


@pytest.mark.parametrize("place", ["5", "-1"])
def test_without_a_header_the_target_goes_by_its_place(train, write, place):
    clean = train(write(CLEAN), "--target", "price")
    assert train(write(BODY), f"--target={place}")["val_rmse"] == clean["val_rmse"]


@pytest.mark.parametrize(
    ("text", "names", "samples"),
    [
        ("v\n1,5\n2,25\n3,5\n", ["v"], 3),
        ("1,5\n2,25\n3,5\n", ["column 1", "column 2"], 3),
        ("0,1,2\n5,6,7\n8,9,9\n", ["0", "1", "2"], 2),
        ("# a b\n1 2\n3 4\n5 6\n", ["a", "b"], 3),
        ('"a" "b"\n"1" 5 6\n"2" 7 8\n"3" 9 1\n', ["column 1", "a", "b"], 3),
        ("cap,odor\nx,p\nb,a\nx,a\n", ["cap", "odor"], 3),
        ("x,p\nb,a\nx,p\n", ["column 1", "column 2"], 3),
        ('a,a,"b\n""c"""\n1,2,3\n4,5,6\n', ["a", "a (column 2)", 'b "c"'], 2),
    ],
)
def test_the_header_is_told_from_the_rows(xarxa, write, text, names, samples):
    facts = xarxa.json("info", write(text))
    assert [column["name"] for column in facts["columns"]] == names
    assert facts["training_samples"] == samples


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            CLEAN.replace("1009.25", "12..5"),
            "t.csv:5: column 'price' holds numbers, but this cell is '12..5'",
        ),
        (CLEAN.replace(",900,", ",many,"), "t.csv:2: column 'units' holds numbers"),
        (CLEAN.replace("1009.25", "1e39"), "beyond the range"),
        (CLEAN.replace("1009.25", '"1009,25"'), "decimal mark is '.'"),
        (CLEAN.replace("2023-02-03", "2023-02-30"), "t.csv:5: column 'day' holds dates"),
        (CLEAN.replace("1009.25", "1009,25"), "t.csv:5: this row has 6 cells"),
        (CLEAN[:-15], "t.csv:31: this row has 3 cells"),
        (CLEAN.replace("1841.25", '"1841.25'), "t.csv:31: a quote opens"),
        (CLEAN.replace("units,", ""), "t.csv:1: this line has 4 cells"),
        (CLEAN.replace("1841.25", "18\x0041.25"), "line 31 has a NUL byte"),
        (CLEAN.replace("price", "prices"), "the columns are day, región, units, change, prices"),
        (CLEAN.replace("units", "price"), "both called 'price'"),
        ("x,price\n" + "unknown,1\n" * 9 + "2,1\n3,1\n4,1\n", "t.csv:2: column 'x' holds numbers"),
        ("x,price\n" + "".join(f"{i}.5,1\n" * 2 + f"<{i},1\n" for i in range(30)), "t.csv:4:"),
        (HEADER, "no rows below the header"),
        ("day,price\n01/02/2024,1\n03/02/2024,2\n", "the day or the month comes first"),
        ("size;price\n1.234;1\n567;2\n", "a fraction or thousands"),
    ],
    ids=range(17),
)
def test_a_fault_is_reported_with_its_place(xarxa, write, text, cause):
    assert cause in xarxa.fails("train", "--data", write(text), "--target", "price")


def test_the_limits_are_named(xarxa, write):
    assert "1 MiB" in xarxa.fails("info", write("a,b\n1,2\n3," + "x" * (2**20 + 1)))
    assert "100,000 columns" in xarxa.fails("info", write(",".join(["1"] * 100_001)))
    many = "".join(f"w{i % 10_001},1\n" for i in range(30_000))
    assert "10,000 categories" in xarxa.fails("info", write("a,b\n" + many), "--target", "a")


def test_a_missing_target_lists_the_columns(xarxa, write):
    assert "day, región, units" in xarxa.fails("train", "--data", write(CLEAN), status=2)


def test_each_column_gets_its_role(xarxa, write):
    lines = [
        f"{7 * i},{i % 3},note {i},,{['0', '1', 'many'][i % 3]},{i},{i % 2}" for i in range(30)
    ]
    path = write("\n".join(["OrderId,shop_id,note,blank,kids,age,sold", *lines]))
    assert "--categorical" in xarxa.fails("info", path)
    options = ["--target", "sold", "--categorical", "kids", "--ignore", "AGE"]
    facts = xarxa.json("info", path, *options)
    roles = ["unused", "input", "unused", "unused", "input", "unused", "target"]
    assert [column["role"] for column in facts["columns"]] == roles
    assert (facts["input"], facts["task"]) == ("4", "classify")
    assert xarxa.json("info", path, *options, "--task", "regress")["task"] == "regress"
    assert "identifiers or free text" in xarxa("info", path, *options).stdout


def test_numbered_classes_keep_their_names_and_their_order(xarxa, write):
    path = write("x,grade\n" + "1,10\n2,9.0\n3,-1\n4,9\n" * 3)
    facts = xarxa.json("info", path, "--target", "grade")
    assert (facts["names"], facts["class_counts"]) == (["-1", "9", "10"], [3, 6, 3])


def test_predict_matches_columns_by_name_and_fills_what_it_lacks(xarxa, train, write, inputs):
    text = "size,colour,y\n1,red,1.5\n5,red,2\nNA,blue,3\n,red,4\n9,red,\n"
    notes = train(write(text), "--val", 0, "--normalize", "none")["notes"]
    assert "2 missing cells filled" in notes
    assert "left out 1 row whose target is missing" in notes
    new = write("extra,Colour,SIZE\nx,blue,7\nx,green,?\n")
    assert inputs(new).tolist() == [[7, 1, 0], [3, 0.25, 0.75]]
    assert "not seen in training" in xarxa("predict", new.parent / "run", new).stderr
    assert "no column 'size'" in xarxa.fails(
        "predict", new.parent / "run", write("colour,y\nred,1\n")
    )


def test_validation_rows_change_nothing_in_the_model(train, write):
    """Of ten rows, those of the validation part can hold anything; no other can."""
    rows = [f"{i},{'ab'[i % 2]},{'' if i % 3 else i},{i}.5" for i in range(10)]

    def model(changed):
        lines = ["999,new,999,-999.5" if i == changed else row for i, row in enumerate(rows)]
        return train(write("\n".join(["u,v,w,y", *lines])))["model"]

    clean = model(None)
    assert sum(model(i) == clean for i in range(10)) == 2


def test_several_targets_are_predicted_in_their_units(xarxa, train, write):
    path = write("x,up,down\n" + "".join(f"{i / 7},{1000 + i},{-i}\n" for i in range(50)))
    train(path, "--target", "up, down", "--lr", 0.1, epochs=200)
    header, row = xarxa("predict", path.parent / "run", write("x\n1\n")).stdout.splitlines()
    assert header == "input,up,down"
    assert np.allclose([float(cell) for cell in row.split(",")[1:]], [1007, -7], atol=0.1)


def test_written_text_is_never_a_formula(xarxa, train, write):
    path = write("x,class\n" + "0,=1+1\n1,-1\n2,@cmd\n" * 4)
    train(path)
    output = xarxa("predict", path.parent / "run", path, "--top", 3).stdout
    assert {row["class"] for row in csv.DictReader(io.StringIO(output))} == {"'=1+1", "-1", "'@cmd"}


def test_balanced_weights_make_a_rare_class_as_likely(xarxa, train, write):
    path = write("x,class\n" + "1,common\n" * 45 + "1,rare\n" * 5)
    for weights, expected in (("none", 0.9), ("balanced", 0.5)):
        train(path, "--class-weights", weights, "--val", 0, "--lr", 0.1, epochs=200)
        best = xarxa.json("predict", path.parent / "run", path)["predictions"][0]
        assert best["probability"] == pytest.approx(expected, abs=0.01)


VALUES = [float(i * i % 17) for i in range(40)]
SERIES = [f"{2000 + i // 12}-{i % 12 + 1:02},{value}" for i, value in enumerate(VALUES)]


def test_a_series_is_validated_on_its_end_and_continued(xarxa, train, write, inputs):
    path = write("\n".join(["month,v", *SERIES, "2003-05,"]))
    result = train(path, "--window", 3, "--horizon", 2, "--normalize", "none")
    errors = [VALUES[i + step] - VALUES[i - 1] for i in range(32, 39) for step in (0, 1)]
    assert result["val_baseline_rmse"] == pytest.approx(np.sqrt(np.mean(np.square(errors))))
    assert "training on 28 samples" in result["notes"]  # 36 windows, less 7, less 1 that overlaps
    assert inputs(path).tolist() == [VALUES[-3:]]
    header, row = xarxa("predict", path.parent / "run", path).stdout.splitlines()
    assert (header, row.split(",")[0]) == ("input,v+1,v+2,date+1,date+2", f"{path}:40")
    assert "only 2" in xarxa.fails("predict", path.parent / "run", write("v\n1\n2\n"))


def test_a_series_is_put_in_order_and_its_gaps_carry_the_last_value(train, write, inputs):
    options = ["--target", "v", "--window", 3, "--normalize", "none"]
    newest_first = train(write("\n".join(["month,v", *reversed(SERIES)])), *options)
    assert newest_first["model"] == train(write("\n".join(["month,v", *SERIES])), *options)["model"]
    assert inputs(write("month,v\n2000-01,4\n2000-02,\n2000-03,6\n")).tolist() == [[4, 4, 6]]


def test_rows_of_several_series_are_pointed_out(train, write):
    path = write("\n".join(["month,v", *SERIES, *SERIES]))
    assert "40 rows repeat a time" in train(path, "--window", 3)["notes"]


def test_a_validation_file_is_read_as_the_training_file_was(xarxa, train, write):
    other = write("PRICE;change;units;región;x\n1200,5;0,5;950;Süd;1\n1100;1;990;Nord;2\n", "v.csv")
    result = train(write(CLEAN), "--target", "price", "--ignore", "day", "--val", other)
    evaluation = xarxa.json("eval", other.parent / "run", "--data", other)
    assert (evaluation["samples"], evaluation["rmse"]) == (2, pytest.approx(result["val_rmse"]))


def test_a_run_on_a_table_resumes_to_the_same_bits(xarxa, train, write):
    options = [write(WAYS["day first"]), "--target", "región", "--schedule", "constant"]
    whole = train(*options, "--class-weights", "balanced", epochs=3)
    train(*options, "--class-weights", "balanced")
    run = options[0].parent / "run"
    xarxa("train", "--resume", run, "--epochs", 3, "--threads", 1)
    assert (run / "model.safetensors").read_bytes() == whole["model"]


@pytest.mark.parametrize("kept", [0, 1])
def test_a_model_with_too_few_categories_for_a_column_is_refused(xarxa, train, write, kept):
    path = write(CLEAN)
    train(path, "--target", "price")
    model = path.parent / "run" / "model.safetensors"
    record = json.loads(read_metadata(model)["preprocessing"])
    region = record["reader"]["table"]["columns"][1]
    del region["categories"][kept:], region["fill"][kept:]
    change_metadata(model, preprocessing=json.dumps(record))
    assert "record of its table is damaged" in xarxa.fails("predict", model, path)


def test_the_public_tables_are_learnt(train, test_data):
    def run(name, target, epochs, *options):
        path = test_data / "tables" / f"{name}.csv"
        return train(path, "--target", target, *options, net=None, epochs=epochs)

    assert run("penguins", "species", 30)["val_accuracy"] >= 0.96
    assert run("concrete", "strength", 60)["val_rmse"] <= 5.5
    assert run("winequality-red", "quality", 30, "--task", "regress")["val_rmse"] <= 0.70
    sunspots = run("monthly-sunspots", "Sunspots", 30, "--window", 24)
    assert sunspots["val_rmse"] < sunspots["val_baseline_rmse"]
