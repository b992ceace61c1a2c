/* The words and the limits that the table of options shares with the code that obeys them. */
#ifndef XARXA_OPTIONS_CHOICES_H
#define XARXA_OPTIONS_CHOICES_H

enum { MAX_THREADS = 1024 };
#define ADAM_RATE 0.002
#define SGD_RATE 0.05
#define MUON_RATE 0.02
#define MUON_MOMENTUM 0.95
#define ADAM_BETAS "0.9,0.999"

/* The choices, in the order of the enumerations that stand for them. */
extern const char *const optimizer_names[],
    *const schedule_names[], *const loss_names[],
                                 *const sync_names[],
                                     *const exchange_names[],
                                         *const class_weighting_names[],
                                             *const normalization_names[],
                                                 *const task_names[],
                                                     *const label_names[],
                                                         *const gpu_library_names[],
                                                             *const border_names[],
                                                                 *const method_names[],
                                                                     *const part_names[],
                                                                         *const answer_names[],
                                                                             *const decimal_names[];

extern const char *const background_names[];
extern const char *const decay_names[];
extern const char *const save_names[];

/* The place of a word that has been checked; 0 for NULL. */
int choice_index(const char *word, const char *const *choices);

#endif
