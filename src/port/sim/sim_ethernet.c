#include "sim_world.h"

#include "../../net/ethernet_frame.h"
#include <tare/sim_ethernet.h>

static tare_sim_ethernet *station_of(tare_ethernet *link) {
    return TARE_CONTAINER(link, tare_sim_ethernet, link);
}

static void wake_owner(tare_task *task) {
    tare_task_wake(TARE_CONTAINER(task, tare_sim_ethernet, task)->link.owner);
}

static void watch(tare_sim_ethernet *station) {
    tare_timer_set(&station->timer,
                   station->count ? station->frames[station->first].arrival : TARE_NEVER);
}

static tare_status receive(tare_ethernet *link, tare_span buffer, tare_ethernet_frame *frame) {
    tare_sim_ethernet *station = station_of(link);
    const struct tare_sim_frame *oldest = &station->frames[station->first];
    if (!station->count || oldest->arrival > tare_task_now(&station->task)) {
        return TARE_AGAIN;
    }
    station->first = (station->first + 1) % TARE_SIM_ETHERNET_FRAMES;
    station->count--;
    watch(station);
    tare_writer copy = tare_writer_of(buffer.data, buffer.size);
    tare_write_bytes(&copy, tare_slice_of(oldest->bytes, oldest->size));
    return copy.status == TARE_OK ? tare_ethernet_parse(tare_written(&copy), frame) : copy.status;
}

static tare_status carry(tare_sim_ethernet *station, const tare_ethernet_frame *frame) {
    tare_sim *sim = tare_sim_host_of(station->loop)->sim;
    int copies = tare_sim_chance(sim, sim->faults.loss)
                     ? 0
                     : 1 + tare_sim_chance(sim, sim->faults.duplicates);
    for (; copies && station->count < TARE_SIM_ETHERNET_FRAMES; copies--) {
        struct tare_sim_frame *slot =
            &station->frames[(station->first + station->count) % TARE_SIM_ETHERNET_FRAMES];
        tare_writer whole = tare_writer_of(slot->bytes, sizeof slot->bytes);
        tare_ethernet_write(&whole, frame);
        if (whole.status != TARE_OK) {
            return whole.status;
        }
        slot->size = whole.size;
        slot->arrival = tare_sim_arrival(sim);
        station->count++;
        watch(station);
    }
    return TARE_OK;
}

static tare_status send(tare_ethernet *link, const tare_ethernet_frame *frame) {
    tare_status status = TARE_OK;
    for (tare_sim_ethernet *other = station_of(link)->segment->links; other && status == TARE_OK;
         other = other->next) {
        if (&other->link != link && tare_ethernet_hears(&other->link, frame)) {
            status = carry(other, frame);
        }
    }
    return status;
}

static void close(tare_ethernet *link) {
    tare_sim_ethernet *station = station_of(link), **place = &station->segment->links;
    while (*place != station) {
        place = &(*place)->next;
    }
    *place = station->next;
    tare_timer_set(&station->timer, TARE_NEVER);
    tare_task_cancel(&station->task);
}

void tare_sim_ethernet_open(tare_sim_ethernet *station, tare_sim_segment *segment, tare_loop *loop,
                            uint16_t type) {
    static const tare_ethernet_operations operations = {receive, send, close};
    uint8_t number = (uint8_t)(tare_sim_host_of(loop)->index + 1);
    station->link = (tare_ethernet){&operations, NULL, {2, 0, 0, 0, 0, number}, type};
    station->loop = loop;
    station->segment = segment;
    station->next = segment->links;
    station->first = station->count = 0;
    segment->links = station;
    tare_task_init(&station->task, tare_loop_scheduler(loop), wake_owner);
    tare_timer_init(&station->timer, &station->task);
}
