/* What a page shows of a segmentation: pictures, with their true and their predicted masks. */
#include "train/facts/facts.h"

#include "report/thumbnail.h"

/* A page tells classes apart by so many colours. */
static unsigned char byte_of(int32_t label)
{
    return label < 0 ? MASK_IGNORE : (unsigned char)(label % MASK_IGNORE);
}

static json_t *describe(const sample_set *samples, const scene *whole, mask_preview small,
                        const float *classes)
{
    unsigned char actual[PREVIEW_SIDE * PREVIEW_SIDE], predicted[sizeof actual];
    size_t count = 0;
    for (size_t y = 0; y < (size_t)small.mask.height; y += (size_t)small.step)
        for (size_t x = 0; x < (size_t)small.mask.width; x += (size_t)small.step, count++) {
            const int32_t label = scene_label(whole, y * (size_t)small.mask.width + x);
            actual[count] = byte_of(label);
            predicted[count] = byte_of(label < 0 ? label : (int32_t)classes[count]);
        }
    char name[512];
    sample_set_name(samples, small.row, name, sizeof name);
    const sample_picture shown = {whole->shape, whole->planar, whole->type, (void *)whole->values};
    const int side = DIVIDE_UP(MAX(whole->shape.height, whole->shape.width), PREVIEW_SIDE);
    return json_pack("{so so s{si si} so so}", "name", json_text(name), "picture",
                     thumbnail_by(&shown, side), "size", "width", small.width, "height",
                     small.height, "actual", thumbnail_bytes(actual, count), "predicted",
                     thumbnail_bytes(predicted, count));
}

xarxa_status facts_add_masks(json_t *facts, const validation_pass *pass, const run *run)
{
    const evaluator *validator = &run->validator;
    const data_part *part = &run->data->validation;
    const float *previews = validation_pass_array(pass, validator, validator->previews);
    TRY(json_put(facts, "samples", json_integer((json_int_t)part->count)));
    TRY(json_put(facts, "worst", json_array()));
    json_t *list = json_array();
    TRY(json_put(facts, "masks", list));
    scene_cache room = {0};
    xarxa_status status = XARXA_OK;
    for (size_t i = 0; status == XARXA_OK && i < evaluator_preview_count(validator); i++) {
        const mask_preview small = evaluator_preview(validator, i);
        scene whole;
        /* A file that can no longer be read is for the next validation to report. */
        if (scene_open(&whole, part->samples, small.row, &room) == XARXA_OK)
            status = json_push(list, describe(part->samples, &whole, small,
                                              previews + i * PREVIEW_SIDE * PREVIEW_SIDE));
    }
    scene_cache_free(&room);
    return status;
}
