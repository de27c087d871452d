#ifndef TARE_MMS_SERVING_H
#define TARE_MMS_SERVING_H

#include "iso_link.h"
#include "mms_model.h"

/* A PDU and its answer. A write stays here while it waits for a point's driver. */
typedef struct mms_exchange {
    tare_writer reply;
    size_t marks[2];
    tare_reader variables, data; /* What is still to be written. */
    tare_point_command command;
    bool waiting;
} mms_exchange;

typedef struct mms_connection {
    tare_task task;
    tare_timer timer;
    tare_time active;
    tare_mms_server *server;
    tare_iso_link link;
    uint8_t *output;
    mms_terms terms;
    uint8_t phase;
    mms_exchange exchange;
} mms_connection;

struct tare_mms_server {
    tare_task task;
    tare_timer timer;
    mms_model model;
    tare_mms_server_counters counters;
    tare_listener *listener;
    tare_stream *waiting; /* A peer that is allowed, and has no slot yet. */
    mms_connection *connections;
};

/* Writes the answer, if there is one, into `exchange.reply`. `parsed` is the message's status. If
 * `exchange.waiting` is then set, call `tare_mms_resume` whenever the task runs. */
void tare_mms_answer(mms_connection *connection, const tare_mms_message *message,
                     tare_status parsed);
void tare_mms_resume(mms_connection *connection);

#endif
