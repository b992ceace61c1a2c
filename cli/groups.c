/* The headings that several commands share. Most are a section of the library's table. */
#include "command.h"

const option_group device_group = {"Device", .section = SECTION_DEVICE};
const option_group reading_group = {"Reading data", .section = SECTION_READING};
const option_group recipe_group = {"Training", .section = SECTION_RECIPE};
const option_group measuring_group = {"Measuring", .section = SECTION_MEASURING};
const option_group energy_group = {"Energy", .section = SECTION_ENERGY};
const option_group cluster_group = {"Under mpirun or srun", .section = SECTION_CLUSTER};

const option_group run_group = {
    "Data, network and checkpoints",
    (const option[]){
        {"data", "PATH", OPTION_TEXT, SETTING(data_path), "a file, a folder, or 'shapes'"},
        {"net", "NET", OPTION_TEXT, SETTING(network),
         "a description, its file, or a built-in's name [chosen for the data]"},
        {0},
    },
    SECTION_RUN,
};

const option_group bare_weights_group = {
    "In the place of MODEL",
    .options =
        (const option[]){
            {"net", "NET", OPTION_TEXT, SETTING(network),
             "a description, its file, or a built-in's name"},
            {"weights", "FILE", OPTION_TEXT, .places = {PLACE(model, weights)},
             "its weights, as safetensors"},
            {"normalize", "NAME", OPTION_TEXT,
             .places = {PLACE(model, normalize), PLACE(data, normalize)}, "as they were trained",
             .choices = normalization_names},
            {0},
        },
};

const option_group output_group = {
    "Output",
    .options =
        (const option[]){
            {"json", NULL, OPTION_FLAG, SETTING(json), "print the result as one JSON object",
             .is_resumable = true},
            {"quiet", NULL, OPTION_FLAG, SETTING(quiet),
             "print no progress, and of the notes only warnings", .is_resumable = true},
            {0},
        },
};
