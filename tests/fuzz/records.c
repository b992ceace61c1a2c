/* Targets for the records that runs and sweeps leave in their folders, and for what the system
 * says of its energy sensors. An input is those files, a part each. */
#include "fuzz.h"

#include "measure/energy_sensors.h"
#include "report/report.h"
#include "sweep/sweep.h"
#include "train/folds/folds.h"

#include <math.h>
#include <string.h>

static void write_files(const char *const *paths, fuzz_input input)
{
    for (; *paths; paths++) {
        path_text folder;
        snprintf(folder.text, sizeof folder.text, "%.*s", (int)(path_name(*paths) - *paths),
                 *paths);
        REQUIRE_OK(file_make_folder(folder.text));
        fuzz_write(*paths, fuzz_take_part(&input));
    }
}

/* Whatever text the facts hold, the page that is drawn from them gives them back. */
static void check_page(const char *key, json_t *facts)
{
    json_t *whole = json_pack("{sO}", key, facts), *again;
    REQUIRE_OK(report_write_page("page.html", whole));
    REQUIRE_OK(report_read_page(&again, "page.html"));
    REQUIRE(json_object_size(json_object_get(again, key)) == json_object_size(facts));
    json_decref(again);
    json_decref(whole);
}

static void check_table(json_t *records)
{
    json_t *table;
    REQUIRE_OK(record_table(&table, records));
    REQUIRE_OK(file_replace("table.csv", table_write_csv, table));
    check_page("sweep", table);
    json_decref(table);
    json_decref(records);
}

xarxa_status fuzz_sweep(fuzz_input input)
{
    write_files((const char *const[]){"sweep/sweep.json", "sweep/sweep.jsonl", NULL}, input);
    json_t *record;
    TRY(record_read(&record, "sweep/sweep.json"));
    check_table(json_pack("[O]", record));
    check_table(json_pack("[OO]", record, record));
    json_decref(record);
    return XARXA_OK;
}

static xarxa_status read_folds(const json_t *run)
{
    xarxa_fold_figures each[3];
    xarxa_folds folds = {.count = COUNT_OF(each), .each = each};
    folds_read(&folds, run);
    json_t *written = json_object();
    REQUIRE_OK(folds_write(written, &folds));
    json_decref(written);
    const json_t *plan = json_object_get(run, "fold_plan");
    const char *path, *network;
    xarxa_options options;
    options_start(&options);
    return plan ? fold_plan_read(plan, &path, &network, &options) : XARXA_OK;
}

xarxa_status fuzz_run(fuzz_input input)
{
    write_files((const char *const[]){"run/" RUN_FACTS_NAME, "run/" RUN_METRICS_NAME,
                                      "run/" RUN_PAGE_NAME, NULL},
                input);
    json_t *run;
    TRY(report_read_run(&run, "run"));
    check_page("run", run);
    const xarxa_status status = read_folds(run);
    json_decref(run);
    return status;
}

#define RAPL "sys/class/powercap/intel-rapl:0/"
#define HWMON "sys/bus/i2c/drivers/ina3221/1/hwmon/hwmon1/"
#define IIO "sys/bus/i2c/drivers/ina3221x/1/iio:device0/"

xarxa_status fuzz_sensors(fuzz_input input)
{
    static const char *const paths[] = {"var/lib/nvpmodel/status",
                                        "etc/nvpmodel.conf",
                                        RAPL "name",
                                        RAPL "energy_uj",
                                        RAPL "max_energy_range_uj",
                                        HWMON "in1_label",
                                        HWMON "in1_input",
                                        HWMON "curr1_input",
                                        IIO "rail_name_0",
                                        IIO "in_power0_input",
                                        NULL};
    write_files(paths, input);
    REQUIRE(setenv("XARXA_SYSFS_ROOT", "sys", true) == 0); // NOLINT(concurrency-mt-unsafe)
    REQUIRE(!strchr(energy_power_mode().text, '\n'));
    sensor_list found = {0};
    const xarxa_status status = sensors_find(&found, (energy_scope){.host = true});
    for (size_t i = 0; status == XARXA_OK && i < found.count; i++)
        REQUIRE(!isnan(found.items[i].value));
    sensors_close(&found);
    return status;
}
