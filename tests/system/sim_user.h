/* A user of the simulated gateway. It writes and reads a file of its own, sets the setpoint, and
 * watches events, and often leaves midway. Whatever it reads must be a whole version that it wrote,
 * and none older than the last one acknowledged, unless that older write's fate was unknown. */
#ifndef SIM_USER_H
#define SIM_USER_H

#include "testing.h"
#include <tare/http_client.h>

enum { READ_FILE, WRITE_FILE, WRITE_SETPOINT, WATCH_EVENTS, ERRANDS };
enum { FILE_LIMIT = 3000, MOST_VERSIONS = 1024 };

typedef struct sim_user {
    tare_task task;
    tare_timer timer;
    tare_http_client *client;
    tare_stream *fetch;
    const char *scheme;
    uint64_t seed;
    unsigned number, errand;
    unsigned code; /* Of the last whole reply. */
    bool busy;     /* It picks its own errands. */
    unsigned attempted, acknowledged, writes, reads;
    /* When it gave up on each version. One that was acknowledged has zero. */
    tare_time abandoned[MOST_VERSIONS], began, acknowledged_began;
    tare_writer received;
    char url[48];
    uint8_t sent[FILE_LIMIT], bytes[FILE_LIMIT + 1];
} sim_user;

/* Versions count from 1, and start with their number. */
static tare_slice file_version(sim_user *user, unsigned version) {
    uint64_t seed = (uint64_t)user->number << 32 | version;
    size_t size = 2 + (size_t)(test_random(&seed) % (FILE_LIMIT - 2));
    test_fill(&seed, user->sent, size);
    user->sent[0] = (uint8_t)(version >> 8);
    user->sent[1] = (uint8_t)version;
    return tare_slice_of(user->sent, size);
}

static void check_file(sim_user *user) {
    if (user->code == 404) {
        assert_int_equal(user->acknowledged, 0);
    } else if (user->code == 200) {
        unsigned version = (unsigned)user->bytes[0] << 8 | user->bytes[1];
        assert_in_range(version, 1, user->attempted);
        assert_slice(tare_written(&user->received), file_version(user, version));
        /* A request that was given up may still be on its way, but not for a minute. */
        assert_true(version >= user->acknowledged ||
                    (user->abandoned[version] &&
                     user->abandoned[version] + TARE_SECONDS(60) > user->acknowledged_began));
        user->reads++;
    }
}

static void user_end_errand(sim_user *user, tare_status status) {
    const tare_http_response *response;
    bool whole =
        status == TARE_END && tare_http_client_response(user->client, &response) == TARE_OK;
    user->code = whole ? response->code : 0;
    if (user->code == 500) {
        fail_msg("%s gave 500: %.*s", user->url, (int)user->received.size, user->bytes);
    }
    if (user->errand == READ_FILE) {
        check_file(user);
    } else if (user->errand == WRITE_FILE && user->code / 100 == 2) {
        user->acknowledged = user->attempted;
        user->acknowledged_began = user->began;
        user->writes++;
    } else if (user->errand == WRITE_FILE) {
        user->abandoned[user->attempted] = tare_task_now(&user->task);
    }
    user->fetch->operations->close(user->fetch, test_random(&user->seed) % 2 && !whole);
    user->fetch = NULL;
    tare_timer_set(&user->timer,
                   tare_task_now(&user->task) + test_random(&user->seed) % TARE_SECONDS(6));
}

static void user_begin_errand(sim_user *user, unsigned errand, tare_time patience) {
    static const char *const paths[] = {"files/a", "files/a", "points/setpoint", "events"};
    int size =
        snprintf(user->url, sizeof user->url, "%s://10.0.0.1/%s", user->scheme, paths[errand]);
    tare_http_fetch_config config = {.url = tare_text(user->url)};
    if (errand <= WRITE_FILE) {
        user->url[size - 1] = (char)('a' + user->number);
    }
    if (errand == WRITE_FILE) {
        assert_true(++user->attempted < MOST_VERSIONS);
        config.body = file_version(user, user->attempted);
    } else if (errand == WRITE_SETPOINT) {
        config.type = TARE_TEXT("application/json");
        config.body = user->busy ? TARE_TEXT("{\"value\":7}") : TARE_TEXT("{\"value\":42}");
    }
    config.method = config.body.size ? "PUT" : "GET";
    user->errand = errand;
    user->code = 0;
    user->began = tare_task_now(&user->task);
    user->received = tare_writer_of(user->bytes, sizeof user->bytes);
    assert_ok(tare_http_fetch(user->client, &config, &user->task, &user->fetch));
    tare_timer_set(&user->timer, user->began + patience);
    tare_task_wake(&user->task);
}

static void user_run(tare_task *task) {
    sim_user *user = TARE_CONTAINER(task, sim_user, task);
    bool due = tare_timer_expired(&user->timer);
    if (user->fetch) {
        tare_status status = tare_stream_read(user->fetch, &user->received, sizeof user->bytes);
        if (status != TARE_AGAIN || due) {
            user_end_errand(user, status);
        }
    } else if (due && user->busy) {
        uint64_t choice = test_random(&user->seed);
        unsigned errand = choice % 4 ? choice / 4 % 2 : choice / 4 % ERRANDS;
        tare_time most = errand == WATCH_EVENTS || choice / 16 % 8 == 0 ? 2 : 40;
        user_begin_errand(user, errand, test_random(&user->seed) % TARE_SECONDS(most));
    }
}

/* `secure` may be NULL. */
static void user_start(sim_user *user, unsigned number, uint64_t seed, tare_loop *loop,
                       tare_layer *secure, tare_memory *memory) {
    *user = (sim_user){
        .scheme = secure ? "https" : "http", .seed = seed, .number = number, .busy = true};
    assert_ok(tare_http_client_start(loop, &(tare_http_client_config){.secure = secure}, memory,
                                     &user->client));
    tare_task_init(&user->task, tare_loop_scheduler(loop), user_run);
    tare_timer_init(&user->timer, &user->task);
    tare_timer_set(&user->timer, tare_task_now(&user->task));
}

#endif
