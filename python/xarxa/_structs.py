"""The structs of xarxa.h that Python reads or fills in. A test holds each member to the header.

A struct that the library allocates, or that records its size, may end early here.
"""

import ctypes
from typing import Any

MAX_RANK = 8
IGNORE = -100

_TYPES: dict[str, Any] = {
    "bool": ctypes.c_bool,
    "int": ctypes.c_int,
    "int64": ctypes.c_int64,
    "size": ctypes.c_size_t,
    "double": ctypes.c_double,
    "text": ctypes.c_char_p,
    "pointer": ctypes.c_void_p,
    "sizes": ctypes.c_int64 * MAX_RANK,
}


def _members(declarations: str, **nested: Any) -> list[tuple[str, Any]]:
    """Each declaration is a type and the names that have it, with semicolons between."""
    types = _TYPES | nested
    lines = [each.split() for each in declarations.split(";")]
    return [(name, types[kind]) for kind, *names in lines for name in names]


class Sized(ctypes.Structure):
    """Starts as its XARXA_..._DEFAULTS does."""

    def __init__(self, **members: Any) -> None:
        super().__init__(ctypes.sizeof(self), **members)


class Array(ctypes.Structure):
    _fields_ = _members("pointer values; text type; int rank; sizes sizes")


class Samples(Sized):
    _fields_ = _members(
        "size size; array x y lengths sample_weights; pointer classes; size class_count",
        array=Array,
    )


class Arrays(Sized):
    _fields_ = _members("""
        size size count; int channels height width; bool channels_last;
        pointer floats bytes labels targets; int outputs; pointer lengths; int steps target_steps;
        pointer sample_weights""")


class Picture(Sized):
    _fields_ = _members("""
        size size; pointer pixels; size width height stride; text format; pointer file;
        size file_size""")


class DataOptions(Sized):
    _fields_ = _members("""
        size size; text validation; int64 seed limit; text task labels target ignore categorical;
        int window horizon image_size; bool skip_bad; text normalize;
        pointer table validation_table;
        text header decimal date_format missing encoding part numeric;
        bool exact_categories; text background levels loss; int context; text sample_weights keep;
        int folds fold; text series known quantiles label_separator;
        pointer samples validation_samples""")


class TrainOptions(Sized):
    _fields_ = _members("""
        size size; pointer device; int epochs batch micro_batch patience; int64 seed;
        bool no_shuffle nesterov; text optimizer schedule loss;
        double learning_rate momentum weight_decay clip label_smoothing target_loss;
        text folder; bool force; double checkpoint_every; pointer on_progress should_cancel context;
        bool profile; text trace; bool energy; text command augment class_weights sync;
        int sync_every; text exchange exchange_precision; bool local_batchnorm;
        text data validation; int steps warmup; double final_learning_rate; text betas decay;
        double time; text save; double muon_learning_rate; int average; pointer cancel;
        bool gives_facts""")


class PredictorOptions(Sized):
    _fields_ = _members("size size; pointer device; int batch; bool raw; text layer; int steps")


class ExportOptions(Sized):
    _fields_ = _members("size size; text precision; pointer data report")


class ExportReport(Sized):
    _fields_ = _members("""
        size size flash_bytes workspace_bytes state_bytes calibrated measured;
        double accuracy fp32_accuracy rmse fp32_rmse""")


class ImportanceOptions(Sized):
    _fields_ = _members("size size; pointer device; int64 seed")


class FoldOptions(Sized):
    _fields_ = _members("""
        size size; text path; pointer arrays data; text network;
        pointer model train on_progress on_fold""")


class Progress(ctypes.Structure):
    _fields_ = _members("""
        int event stop epoch epochs; size position samples;
        double learning_rate train_loss val_loss val_accuracy val_rmse; int best_epoch;
        bool validated_on_test; double train_seconds samples_per_second; text device isa precision;
        int threads ranks; text profile; double val_baseline_rmse joules; text energy_source;
        double loss_scale; int64 skipped_steps step steps; size last_samples;
        double val_season_rmse val_coverage; int season; double val_f1 threshold val_iou;
        text facts""")


class OptionInfo(Sized):
    _fields_ = _members("""
        size size; text name command_name range; double below; pointer choices;
        text fallback help section; bool is_flag is_resumable""")


EVENT_START, EVENT_STEPS, EVENT_EPOCH, EVENT_FINISH = range(4)

OK, ERROR_USAGE, ERROR_INPUT, ERROR_IO = range(4)
ERROR_MEMORY, ERROR_DEVICE, ERROR_DIVERGED, CANCELLED = range(4, 8)
