/* Reads addresses from an S7 controller in rack 0, slot 1, with as few requests as fit.
 *
 *   s7_reader 192.0.2.10 102 DB1.DBW0 DB1.DBX2.0 MD4
 */
#include <stdio.h>
#include <stdlib.h>
#include <tare/posix.h>
#include <tare/s7_client.h>

enum { MOST = 64 };

static tare_s7_place places[MOST];
static tare_s7_item items[MOST];
static uint8_t data[MOST][4];

static tare_status read_items(const tare_s7_client_config *config, size_t count) {
    static uint8_t bytes[TARE_SOCKETS_SIZE(2, 0, 0) + TARE_S7_CLIENT_SIZE(0)];
    tare_memory memory = TARE_MEMORY(bytes);
    tare_loop *loop;
    tare_s7_client *client;
    tare_s7_call call = {0};
    tare_status status;
    if ((status = tare_posix_start(&(tare_sockets_config){.sockets = 2}, &memory, &loop)) ||
        (status = tare_s7_client_start(loop, config, &memory, &client)) ||
        (status = tare_s7_send(client, &call, TARE_S7_READ, items, count, NULL))) {
        return status;
    }
    while ((status = tare_s7_result(&call)) == TARE_AGAIN) {
        tare_loop_poll(loop, TARE_NEVER);
    }
    tare_s7_client_stop(client);
    return status;
}

int main(int count, char **words) {
    if (count < 4 || count > 3 + MOST) {
        return fputs("usage: s7_reader IP PORT ADDRESS...\n", stderr), 2;
    }
    char **addresses = words + 3;
    for (size_t i = 0; addresses[i]; i++) {
        if (tare_s7_parse_place(tare_text(addresses[i]), &places[i]) != TARE_OK) {
            return fprintf(stderr, "s7_reader: %s is no address\n", addresses[i]), 2;
        }
        items[i] = (tare_s7_item){.range = places[i].range, .data = data[i]};
    }
    tare_s7_client_config config = {tare_text(words[1]), (uint16_t)strtoul(words[2], NULL, 10),
                                    .slot = 1};
    tare_status status = read_items(&config, (size_t)count - 3);
    if (status != TARE_OK && status != TARE_ERROR_REJECTED) {
        return fprintf(stderr, "s7_reader: %s\n", tare_status_text(status)), 1;
    }
    for (size_t i = 0; addresses[i]; i++) {
        char text[32] = "";
        tare_writer number = tare_writer_of(text, sizeof text - 1);
        tare_value value;
        if (!items[i].error && tare_s7_decode(&places[i], data[i], &value) == TARE_OK) {
            tare_write_value(&number, value);
        }
        printf("%s %s\n", addresses[i], items[i].error ? tare_s7_error_text(items[i].error) : text);
    }
    return status != TARE_OK;
}
