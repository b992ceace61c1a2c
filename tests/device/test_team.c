/* How a team shares out stages, with more threads than this machine may have cores. */
#include "support/testing.h"

#include "device/cpu/team.h"

#include <stdatomic.h>

enum { STAGES = 40, MOST_ITEMS = 700 };

static atomic_int visits[STAGES][MOST_ITEMS], faults;
static job jobs[STAGES];
static stage stages[STAGES];
static int round_number;

/* The stage before must be over, and no other thread may have this one's workspace. */
static void visit(const job *self, size_t first, size_t end, workspace space)
{
    const size_t index = (size_t)(self - jobs);
    volatile float *mark = &space.own[self->own_floats - 1];
    *mark = (float)first;
    for (size_t i = 0; index > 0 && i < stages[index - 1].phase.items; i++)
        faults += visits[index - 1][i] != round_number;
    for (size_t i = first; i < end; i++)
        visits[index][i]++;
    faults += *mark != (float)first;
}

static void make_stages(team *team)
{
    for (size_t i = 0; i < STAGES; i++) {
        jobs[i] = (job){.threads = 1 + (int)(i * i * 7 % 70), .own_floats = 1 + 3000 * i};
        job_add_phase(&jobs[i], visit, 1 + i * 131 % MOST_ITEMS, i % 3 == 0 ? 1e9 : 2e5);
        stages[i] = (stage){&jobs[i], jobs[i].phases[0]};
        assert_ok(workspaces_fit(&team->workspaces, team->size, &jobs[i]));
    }
}

TEST(every_item_runs_once_and_after_the_stage_before_on_any_width)
{
    const int sizes[] = {2, 9, 27, 64};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        team team;
        assert_ok(team_create(&team, sizes[i]));
        make_stages(&team);
        for (int width = sizes[i]; width > 0; width = width * 2 / 3) {
            round_number++;
            team_run(&team, stages, STAGES, width);
            for (size_t index = 0; index < STAGES; index++)
                for (size_t item = 0; item < stages[index].phase.items; item++)
                    assert_int_equal(visits[index][item], round_number);
        }
        team_free(&team);
    }
    assert_int_equal(faults, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_item_runs_once_and_after_the_stage_before_on_any_width)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
