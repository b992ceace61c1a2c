/* Divides the sensors among a run's ranks, and adds up what they count. */
#include "train/energy.h"

#include "base/memory.h"
#include "base/system.h"

#include <math.h>
#include <string.h>
#include <zlib.h>

energy_scope energy_scope_of(const device *device)
{
    /* What `auto` passes over is the processor itself, or a GPU in its package. */
    const bool is_apart = !device->shares_host_memory &&
                          (!device->kind->is_preferred || device->kind->is_preferred(device));
    return (energy_scope){.host = true, .card = is_apart, .pci_bus_id = device->pci_bus_id};
}

/* A number for this rank's card, which ranks have in common only if they share it. */
static double card_key(const device *device)
{
    const host_name host = system_host_name();
    const uLong of_host = crc32(0, (const Bytef *)host.text, (uInt)strlen(host.text));
    const uLong of_card =
        crc32(0, (const Bytef *)device->pci_bus_id, (uInt)strlen(device->pci_bus_id));
    return ldexp((double)of_host, 20) + (double)(of_card & 0xFFFFF);
}

/* Each host and each card goes to the first rank that uses it. */
static xarxa_status choose_scope(energy_scope *scope, int *hosts, const cluster *cluster,
                                 const device *device)
{
    *scope = energy_scope_of(device);
    scope->host = cluster->host_rank == 0;
    double *keys;
    TRY(ALLOCATE(keys, (size_t)cluster->ranks + 1));
    keys[cluster->rank] = scope->card ? card_key(device) : -1;
    keys[cluster->ranks] = scope->host;
    const xarxa_status status = cluster_allreduce(cluster, keys, (size_t)cluster->ranks + 1);
    for (int rank = 0; rank < cluster->rank; rank++)
        scope->card &= keys[rank] != keys[cluster->rank];
    *hosts = (int)keys[cluster->ranks];
    free(keys);
    return status;
}

xarxa_status run_energy_open(run_energy *self, const cluster *cluster, const device *device,
                             double earlier, bool mid_epoch)
{
    self->cluster = cluster;
    self->earlier = earlier;
    self->epoch_start.joules = mid_epoch ? NAN : 0;
    energy_scope scope;
    int hosts;
    TRY(choose_scope(&scope, &hosts, cluster, device));
    TRY(energy_open(&self->meter, scope));
    const char *source = energy_source(self->meter);
    if (cluster->ranks == 1)
        return text_copy(&self->sensors, source);
    return text_format(&self->sensors, "%s, and the like for all %d ranks on %d host%s", source,
                       cluster->ranks, hosts, hosts == 1 ? "" : "s");
}

void run_energy_close(run_energy *self)
{
    energy_close(self->meter);
    free(self->sensors);
    *self = (run_energy){0};
}

xarxa_status run_energy_pause(run_energy *self, bool settle, double *total)
{
    if (!self->meter)
        return XARXA_OK;
    energy_stop(self->meter);
    const double before = self->seconds;
    self->seconds = energy_read(self->meter, false).seconds;
    settle |= self->seconds - before >= ENERGY_BRIEF_SECONDS;
    double sums[] = {energy_read(self->meter, settle).joules, !settle};
    TRY(cluster_allreduce(self->cluster, sums, COUNT_OF(sums)));
    self->joules = sums[0];
    self->settled = sums[1] == 0;
    *total = self->earlier + self->joules;
    return XARXA_OK;
}

/* A sensor that has counted nothing has measured nothing. */
static double measured(double joules)
{
    return joules > 0 ? joules : NAN;
}

void run_energy_describe(const run_energy *self, xarxa_progress *progress)
{
    progress->joules = measured(self->earlier + self->joules);
    if (!self->meter)
        progress->energy_source = NULL;
    else if (!isnan(progress->joules))
        progress->energy_source = self->sensors;
    else if (isnan(energy_read(self->meter, false).joules))
        progress->energy_source = energy_source(self->meter);
    else if (isnan(self->joules))
        progress->energy_source =
            "another rank cannot read its sensors; measure on each host alone to see why";
    else if (isnan(self->earlier))
        progress->energy_source = "the run's first part was not measured; metrics.jsonl has the "
                                  "epochs that were";
    else
        progress->energy_source = ENERGY_TOO_BRIEF;
}

json_t *run_energy_end_epoch(run_energy *self, json_t *record, size_t samples)
{
    const double now = self->settled ? self->joules : NAN;
    const double joules = measured(now - self->epoch_start.joules);
    const double seconds = self->seconds - self->epoch_start.seconds;
    self->epoch_start.joules = now;
    self->epoch_start.seconds = self->seconds;
    const struct {
        const char *key;
        double value;
    } figures[] = {
        {"joules", measured(self->earlier + self->joules)},
        {"epoch_joules", joules},
        {"epoch_watts", joules / seconds},
        {"epoch_joules_per_sample", joules / (double)samples},
    };
    for (size_t i = 0; self->meter && record && i < COUNT_OF(figures); i++)
        if (json_put(record, figures[i].key, json_figure(figures[i].value)) != XARXA_OK) {
            json_decref(record);
            record = NULL;
        }
    return record;
}
