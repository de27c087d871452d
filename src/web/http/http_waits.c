/* Timeouts, and making room when someone else is waiting. */
#include "http_server.h"

static tare_time timeout_of(const tare_http_server *server, unsigned queue) {
    const tare_http_config *config = &server->config;
    return TARE_MILLISECONDS(queue == TARE_WAIT_IDLE   ? config->idle_timeout_ms
                             : queue == TARE_WAIT_BODY ? config->stall_timeout_ms
                                                       : config->head_timeout_ms);
}

static tare_http_wait *wait_of(tare_link *link) {
    return TARE_CONTAINER(link, tare_http_wait, link);
}

void tare_http_check_by(tare_http_server *server, tare_time deadline) {
    if (deadline < server->timer.deadline) {
        tare_timer_set(&server->timer, deadline);
    }
}

void tare_http_wait_for(tare_http_server *server, tare_http_wait *wait, unsigned queue,
                        tare_time since) {
    tare_link *head = &server->queues[queue];
    tare_list_remove(&wait->link);
    /* Only one that holds an exchange can be older than the last, and those lists are short. */
    tare_link *later = head;
    while (later->previous != head && wait_of(later->previous)->since > since) {
        later = later->previous;
    }
    tare_list_append(later, &wait->link);
    wait->since = since;
    wait->queue = (uint8_t)queue;
    tare_http_check_by(server, since + timeout_of(server, queue));
    if (server->crowded || (queue >= TARE_WAIT_HEAD && tare_quota_wanted(&server->exchanges))) {
        tare_task_wake(&server->task);
    }
}

static void drop(tare_http_wait *wait, tare_status cause) {
    tare_list_remove(&wait->link);
    wait->drop(wait, cause);
}

void tare_http_expire(tare_http_server *server) {
    for (unsigned queue = 0; queue < TARE_WAIT_QUEUES; queue++) {
        while (!tare_list_empty(&server->queues[queue])) {
            tare_http_wait *wait = wait_of(server->queues[queue].next);
            tare_time deadline = wait->since + timeout_of(server, queue);
            if (deadline > tare_task_now(&server->task)) {
                tare_http_check_by(server, deadline);
                break;
            }
            server->counters.timeouts += queue != TARE_WAIT_IDLE;
            drop(wait, TARE_ERROR_TIMEOUT);
        }
    }
}

static tare_http_wait *oldest_in(tare_link *queue, unsigned listener) {
    for (tare_link *link = queue->next; link != queue; link = link->next) {
        if (listener >= TARE_HTTP_LISTENERS || wait_of(link)->listener == listener) {
            return wait_of(link);
        }
    }
    return NULL;
}

/* A request that came in the same turn as the newcomer gets read first. */
static bool is_about_to_run(tare_http_wait *idle) {
    return tare_list_linked(&TARE_CONTAINER(idle, tare_http_connection, wait)->task.link);
}

bool tare_http_evict(tare_http_server *server, unsigned first_queue, unsigned listener) {
    for (unsigned queue = first_queue; queue < TARE_WAIT_QUEUES; queue += 2) {
        tare_http_wait *wait = oldest_in(&server->queues[queue], listener);
        tare_http_wait *other = oldest_in(&server->queues[queue + 1], listener);
        wait = !wait || (other && other->since < wait->since) ? other : wait;
        if (!wait) {
            continue;
        }
        tare_time due =
            wait->since + (queue < TARE_WAIT_HEAD ? TARE_HTTP_IDLE_GRACE
                                                  : TARE_MILLISECONDS(server->config.grace_ms));
        if (due <= tare_task_now(&server->task)) {
            if (queue < TARE_WAIT_HEAD && is_about_to_run(wait)) {
                tare_task_wake(&server->task);
                return false;
            }
            server->counters.evictions++;
            drop(wait, TARE_ERROR_TIMEOUT);
            return true;
        }
        tare_http_check_by(server, due);
    }
    return false;
}
