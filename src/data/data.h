/* Data: sets of samples as they were read, and their division into training and validation. */
#ifndef XARXA_DATA_DATA_H
#define XARXA_DATA_DATA_H

#include "base/shape.h"
#include "options/options.h"

/* Several labels are TASK_REGRESS, with targets of 0 and 1. Samples to reconstruct have none. */
typedef enum { TASK_NONE, TASK_CLASSIFY, TASK_REGRESS, TASK_RECONSTRUCT } task_kind;

enum { MAX_CLASSES = 1 << 24 };

/* In the order of `part_names`. */
typedef enum { PART_TRAIN, PART_VAL, PART_TEST, PART_NONE } part_kind;

typedef struct picture_files picture_files;
typedef struct mask_files mask_files;
typedef struct stored_rows stored_rows;
typedef struct array_stream array_stream;
typedef struct kept_cells kept_cells;
typedef struct series_rows series_rows;

/* The samples of one file, or of one part of a folder. */
typedef struct {
    char *origin; /* for messages */
    size_t count;
    shape shape;
    element_type type;    /* U8 or F32: bytes stay bytes */
    bool planar;          /* a sample is [channels][pixels], not [pixels][channels] */
    bool axes_guessed;    /* the file does not say which, so the network may decide otherwise */
    void *inputs;         /* NULL for what is streamed, or in `rows` */
    stored_rows *rows;    /* of a series, or a table with categories: see stored.h */
    picture_files *files; /* NULL unless each sample is a file */
    array_stream *stream; /* in the place of `inputs`, for a large array to predict on */
    task_kind task;
    int outputs;          /* classes, or targets */
    void *targets;        /* an int32_t a place, or `outputs` floats; see sample_set_labels() */
    float *weights;       /* of each sample in the loss; NULL if they count alike */
    bool borrowed;        /* `inputs`, `targets`, `weights` and `lengths` are the caller's */
    bool has_lent_inputs; /* those alone are, until sample_set_own_inputs() */

    /* Of sequences (sequences.h); otherwise zeros. */
    int32_t *lengths;      /* the steps of each sample; NULL if each has all that it has room for */
    int tokens;            /* a flat sample's inputs are whole numbers below this */
    int target_steps;      /* a sample's places, where each step has its own target */
    size_t target_overlap; /* the values of `targets` that a row shares with the next */
    bool is_text;          /* there is a window at every character: see text/text.h */
    bool has_unread_lengths; /* in its file, since nothing said that these are sequences */

    /* Of pictures with a class for each pixel (masks/masks.h), which are their places. */
    shape mask;        /* of a sample's labels; otherwise zeros */
    mask_files *masks; /* NULL unless the pictures are files, and keep their sizes */

    /* What was taken off each input and each target before it became a float (offsets.h), or NULL.
     */
    double *input_offsets, *target_offsets;

    /* Of arrays in a file; otherwise zeros. */
    bool has_float_targets;
    double *exact_targets; /* of a type wider than floats, until their task is settled */
    int target_rows;       /* the size of a sample's first axis of targets, if it has one or two */
    int target_axes[3];    /* of targets with three, until they are put in the outputs' order */

    /* Of a table; otherwise NULL. Lists, and arrays that lost samples, have `numbers` too. */
    uint32_t *numbers;   /* each sample's row in the file, from 0 */
    size_t first_number; /* that those count from, in a piece of a table (pieces.h) */
    bool *is_one_hot;    /* for each input: it stands for a category, so it is not rescaled */

    /* Of a series; otherwise zeros. */
    int horizon;         /* the rows that a sample forecasts, or reconstructs */
    float *last_values;  /* laid out like `targets`: the forecast that nothing changes */
    series_rows *series; /* see forecast.h */
} sample_set;

/* Some of a set's rows, in order. */
typedef struct {
    const sample_set *samples;
    uint32_t *rows; /* NULL for a stream, whose rows come as they are */
    size_t count;
    size_t drawn_rows; /* of text to train on: an epoch's rows are drawn from those below this */
} data_part;

/* What a model remembers of its training data, so that other data can be read the same way. */
typedef struct {
    shape input;
    task_kind task;
    int outputs;    /* classes, or targets */
    json_t *names;  /* an array of their names, or NULL */
    json_t *reader; /* whatever else the format's reader needs again, or NULL */
    bool is_multilabel;
    bool has_pixels; /* each has a class of its own: it is a segmentation */

    /* Not in a model's file. */
    shape output;         /* a model's; zeros for data */
    int tokens;           /* as in sample_set, or in a model's network */
    bool resumes_release; /* the data is a run's from 0.1.0, and must divide as it did then */
} data_schema;

typedef enum { DATA_FOR_TRAINING, DATA_FOR_EVALUATION, DATA_FOR_PREDICTION } data_purpose;

struct xarxa_data {
    const char *format;
    data_schema schema;
    sample_set samples, test; /* `test` may be empty */
    data_part training, validation;
    data_part fold;          /* held out of both, in cross-validation */
    bool validation_is_test; /* it is the data's own part that is `held` */
    json_t *source;  /* the path and the options, to open it again; NULL for the caller's own */
    json_t *columns; /* what was decided for each of a table's; else NULL */
    json_t *number_inputs; /* of a table: the `name` and the `input` of each column of numbers */
    json_t *column_fields; /* of a table: the `name`, `first` and `count` of each input column's */
    kept_cells *kept;      /* or NULL */
    text_builder notes;
    size_t review_start; /* in the notes */

    short_text parts[PART_NONE]; /* as notes call those that it has; empty for the others */
    part_kind held;              /* the one that was read into `test` */
    bool evaluates_on_test;      /* by default, though training validates on another */
    size_t outputs_as_classes;   /* of integers that were taken for quantities on a guess; else 0 */
    bool targets_form_a_run;     /* those recur, and leave few numbers out, as ages do */
    bool has_flags;              /* the task was left open, and several targets are all 0 or 1 */
    bool is_only_measured;       /* no model that is made for it will be trained */
};

/* `expected` is the schema of the model that the data is for, or NULL. */
xarxa_status data_open(xarxa_data **self, const char *path, const xarxa_data_options *options,
                       data_purpose purpose, const data_schema *expected);

/* Checks the sets of new data, and divides them into its parts. */
xarxa_status data_finish(xarxa_data *self, const xarxa_data_options *options, data_purpose purpose);

/* The division alone, for a reader that must know the training rows before it makes the inputs.
 * It needs only the samples' count and targets. */
xarxa_status data_split(xarxa_data *self, const xarxa_data_options *options, data_purpose purpose);

/* folds.c: refuses `folds` that the data cannot have, and divides it for a `fold`. `share` of the
 * other samples is for validation. */
xarxa_status data_check_folds(const xarxa_data *self, const xarxa_data_options *options);
xarxa_status data_hold_fold(xarxa_data *self, const xarxa_data_options *options, double share);

/* The part that a model is measured on. */
static inline const data_part *data_measured_part(const xarxa_data *self)
{
    return self->fold.count > 0         ? &self->fold
           : self->validation.count > 0 ? &self->validation
                                        : &self->training;
}

/* checks.c, for data_finish(). The first checks both sets and fills the schema in from them. The
 * second refuses a part in which no sample has any weight. */
xarxa_status data_check_sets(xarxa_data *self, data_purpose purpose);
xarxa_status data_check_weights(const xarxa_data *self, const xarxa_data_options *options);
double data_part_weight(const data_part *self);

static inline double sample_set_weight(const sample_set *self, size_t row)
{
    return self->weights ? self->weights[row] : 1;
}

/* The share that `validation` splits off: 0 if it is other data, and `usual` if it is not given. */
xarxa_status data_validation_share(double *share, const xarxa_data_options *options, double usual);

/* Whether `validation` is other data, and not a fraction. */
bool data_validates_on_path(const xarxa_data_options *options);

/* Puts targets whose channels are last into the C,H,W order of a network's `output`. */
xarxa_status data_order_targets(xarxa_data *self, shape input, shape output);
bool sample_set_targets_need_ordering(const sample_set *self, shape input, shape output);

/* The error of forecasting a series by its last value; NaN for other data. */
double data_part_baseline_rmse(const data_part *self);

/* Release 0.1's checksum: of the parts' sizes, their targets and some of their samples. */
uint32_t data_fingerprint(const xarxa_data *self);

/* Decides how a network with this input reads the samples, or says why it cannot. */
xarxa_status sample_set_view(const sample_set *self, shape input, bool *planar);

/* Copies or decodes one sample, in the set's own type and layout, and less its offsets. */
xarxa_status sample_set_read(const sample_set *self, size_t row, void *values);

/* Puts the offsets back into such a sample. Those of bytes have none. */
void sample_set_add_offsets(const sample_set *self, float *values);

/* Writes where a sample came from, as snprintf() would. */
size_t sample_set_name(const sample_set *self, size_t row, char *name, size_t capacity);

bool values_are_finite(const float *values, size_t count);

/* Refuses any of `count` samples, numbered from `first` on, that has a value that is not finite.
 * `what` is the word for one of its `size` values. */
xarxa_status values_check_finite(const char *origin, const char *what, const float *values,
                                 size_t first, size_t count, size_t size);

/* Refuses values that are not finite and negative classes, and counts the classes. */
xarxa_status sample_set_check(sample_set *self);
xarxa_status sample_set_check_targets(sample_set *self);
xarxa_status sample_set_check_weights(const sample_set *self);

/* Makes quantities of classes, or classes of whole numbers or of one-hot rows. */
xarxa_status sample_set_change_task(sample_set *self, task_kind task);

/* Makes a set of the caller's arrays, but for its `origin`, which only names them in an error. */
xarxa_status sample_set_borrow(sample_set *self, const xarxa_arrays *arrays, const char *origin);

/* Copies inputs that are lent, so that they can be changed. */
xarxa_status sample_set_own_inputs(sample_set *self);

void sample_set_free(sample_set *self);

static inline bool shape_is_picture(shape self)
{
    return self.kind == SHAPE_IMAGE && shape_pixels(self) > 1;
}

/* The same array with its channels last, if it is `planar`, or else first. */
static inline shape shape_with_other_axes(shape self, bool planar)
{
    return planar ? (shape){self.width, self.channels, self.height, SHAPE_IMAGE}
                  : (shape){self.height, self.width, self.channels, SHAPE_IMAGE};
}

/* The rows from a sample to the next that shares nothing with it. */
static inline size_t sample_set_tile(const sample_set *self)
{
    return self->is_text ? (size_t)self->shape.channels : 1;
}

/* A sample's places, each of which has a class or `outputs` numbers. */
static inline size_t sample_set_places(const sample_set *self)
{
    return (size_t)MAX(self->target_steps, 1);
}

static inline const char *sample_set_place_name(const sample_set *self)
{
    return self->mask.channels > 0 ? "pixel" : "step";
}

/* The values of `targets`: those of a sample, those from one row to the next, and all. */
static inline size_t sample_set_target_size(const sample_set *self)
{
    return sample_set_places(self) *
           (self->task == TASK_REGRESS ? (size_t)self->outputs : self->task == TASK_CLASSIFY);
}

static inline size_t sample_set_target_step(const sample_set *self)
{
    return sample_set_target_size(self) - self->target_overlap;
}

static inline size_t sample_set_target_count(const sample_set *self)
{
    return self->count * sample_set_target_step(self) + self->target_overlap;
}

/* A row's targets as they are stored, place by place. */
static inline const int32_t *sample_set_labels(const sample_set *self, size_t row)
{
    return (const int32_t *)self->targets + row * sample_set_target_step(self);
}

/* All samples' classes; NULL unless each has one. */
static inline const int32_t *sample_set_classes(const sample_set *self)
{
    return self->task == TASK_CLASSIFY && self->target_steps == 0 ? self->targets : NULL;
}

static inline const float *sample_set_numbers(const sample_set *self, size_t row)
{
    return (const float *)self->targets + row * sample_set_target_step(self);
}

/* Doubles that differ by no more than this share of their size differ by rounding alone. */
#define DOUBLE_NOISE 0x1p-46

static inline double offset_at(const double *offsets, size_t index)
{
    return offsets ? offsets[index] : 0;
}

/* A target that is a number, in its own units, of a sample with one place. */
static inline double sample_set_target(const sample_set *self, size_t row, size_t output)
{
    return ((const float *)self->targets)[row * (size_t)self->outputs + output] +
           offset_at(self->target_offsets, output);
}

/* targets/tasks.c: the task as the option spells it, or NULL; and the reverse, for a word that is
 * one. */
const char *schema_task_name(const data_schema *self);
xarxa_status schema_choose_task(data_schema *self, const char *name);

static inline data_schema schema_copy(const data_schema *self)
{
    json_incref(self->names);
    json_incref(self->reader);
    return *self;
}

static inline void schema_free(data_schema *self)
{
    json_decref(self->names);
    json_decref(self->reader);
}

#endif
