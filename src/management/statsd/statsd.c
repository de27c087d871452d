#include "../../core/endian.h"
#include "../../net/courier.h"
#include <tare/number.h>
#include <tare/statsd.h>

struct tare_statsd {
    tare_courier courier;
    tare_task task;
    tare_timer timer;
    const char *prefix;
    tare_writer packet;
    uint32_t flush_ms, chance;
    uint16_t packet_size;
    uint8_t line[]; /* The packet and the queue follow. */
};

_Static_assert(sizeof(tare_statsd) + 2048 <= 128 + TARE_DESTINATION_SIZE(0), "the size macro");

/* Bits for the bytes from a space to `?` that would part a field. */
#define PARTS_TAGS 1U
#define PARTS_NAME (PARTS_TAGS | 1U << ('#' - ' ') | 1U << (',' - ' ') | 1U << (':' - ' '))

TARE_INLINE uint8_t harmless(uint8_t byte, uint32_t parts) {
    if ((unsigned)(byte - 'A') <= 'z' - 'A') {
        return byte;
    }
    bool bad = byte < '@' ? byte < ' ' || parts >> (byte - ' ') & 1
                          : byte == '@' || byte == '|' || byte == 0x7f;
    return bad ? '_' : byte;
}

/* In one pass, since a line is mostly such words. `after` may be zero for nothing. */
static void write_word(tare_writer *writer, const char *text, uint32_t parts, char after) {
    uint8_t *data = writer->data;
    size_t size = writer->size, capacity = writer->capacity;
    for (; *text && size < capacity; text++) {
        data[size++] = harmless((uint8_t)*text, parts);
    }
    if (*text || (after && size == capacity)) {
        tare_writer_fail(writer, TARE_ERROR_SPACE);
        return;
    }
    if (after) {
        data[size++] = (uint8_t)after;
    }
    writer->size = size;
}

static void write_line(tare_writer *writer, const char *prefix, const tare_statsd_metric *metric,
                       const tare_value *value) {
    static const uint8_t kinds[] = "gcms";
    if (prefix && *prefix) {
        write_word(writer, prefix, PARTS_NAME, '.');
    }
    write_word(writer, metric->name, PARTS_NAME, ':');
    if (value->type == TARE_TYPE_TEXT) {
        uint8_t *at = tare_write_space(writer, value->as.text.size);
        for (size_t i = 0; at && i < value->as.text.size; i++) {
            at[i] = harmless(value->as.text.data[i], PARTS_NAME);
        }
    } else if (value->type < TARE_TYPE_F32) {
        tare_write_signed(writer, value->as.integer);
    } else {
        tare_write_value(writer, *value);
    }
    uint8_t end[12] = {'|', kinds[metric->kind], 's'};
    size_t size = metric->kind == TARE_STATSD_TIMER ? 3 : 2;
    if (metric->per_thousand % 1000) {
        tare_store_be32(end + size, '|' << 24 | '@' << 16 | '0' << 8 | '.');
        size += 4;
        for (unsigned rest = metric->per_thousand; rest; rest = rest % 100 * 10) {
            end[size++] = (uint8_t)('0' + rest / 100);
        }
    }
    bool tagged = metric->tags && *metric->tags;
    end[size] = '|';
    end[size + 1] = '#';
    tare_write_bytes(writer, tare_slice_of(end, tagged ? size + 2 : size));
    if (tagged) {
        write_word(writer, metric->tags, PARTS_TAGS, 0);
    }
}

void tare_statsd_write(tare_writer *writer, const char *prefix, const tare_statsd_metric *metric) {
    tare_value value = metric->value;
    bool good = value.type && value.type < TARE_TYPE_F32;
    bool negative = good && value.as.integer < 0;
    if (value.type == TARE_TYPE_TEXT) {
        good = metric->kind == TARE_STATSD_SET && value.as.text.size;
    } else if (value.type == TARE_TYPE_F32 || value.type == TARE_TYPE_F64) {
        double number = tare_value_number(value);
        good = number * 0 == 0;
        negative = number < 0;
        /* "-0" would be a change of nothing. */
        value = number == 0 ? tare_value_integer(0) : value;
    }
    bool samples = metric->kind == TARE_STATSD_COUNTER || metric->kind == TARE_STATSD_TIMER;
    if (!good || !metric->name || !*metric->name || metric->kind > TARE_STATSD_SET ||
        metric->per_thousand > (samples ? 1000 : 0)) {
        tare_writer_fail(writer, TARE_ERROR_ARGUMENT);
        return;
    }
    if (negative && metric->kind == TARE_STATSD_GAUGE) {
        write_line(writer, prefix, metric, &(tare_value){.type = TARE_TYPE_U32});
        tare_write_u8(writer, '\n');
    }
    write_line(writer, prefix, metric, &value);
}

static void flush_later(tare_statsd *self) {
    tare_timer_set(&self->timer, tare_task_now(&self->task) + TARE_MILLISECONDS(self->flush_ms));
}

tare_status tare_statsd_flush(tare_statsd *client) {
    tare_status status = client->packet.size
                             ? tare_courier_put(&client->courier, tare_written(&client->packet))
                             : TARE_OK;
    if (status == TARE_OK) {
        client->packet.size = 0;
        tare_timer_set(&client->timer, TARE_NEVER);
    }
    return status;
}

static void run_statsd(tare_task *task) {
    tare_statsd *self = TARE_CONTAINER(task, tare_statsd, task);
    if (tare_timer_expired(&self->timer) && tare_statsd_flush(self) != TARE_OK) {
        flush_later(self);
    }
}

static bool is_sampled(tare_statsd *self, uint16_t per_thousand) {
    self->chance = self->chance * 1664525U + 1013904223U;
    return per_thousand == 0 || ((self->chance >> 16) * 1000 >> 16) < per_thousand;
}

tare_status tare_statsd_send(tare_statsd *client, const tare_statsd_metric *metric) {
    tare_writer line = tare_writer_of(client->line, client->packet_size);
    tare_writer *packet = &client->packet;
    tare_statsd_write(&line, client->prefix, metric);
    if (line.status != TARE_OK || !is_sampled(client, metric->per_thousand)) {
        return line.status == TARE_ERROR_SPACE ? TARE_ERROR_LIMIT : line.status;
    }
    tare_status status;
    if (packet->size + 1 + line.size > packet->capacity && (status = tare_statsd_flush(client))) {
        return status;
    }
    if (packet->size) {
        tare_write_u8(packet, '\n');
    } else {
        flush_later(client);
    }
    tare_write_bytes(packet, tare_written(&line));
    return TARE_OK;
}

size_t tare_statsd_size(const tare_statsd_config *config) {
    return TARE_STATSD_SIZE(config->to.queue_size, config->packet_size);
}

tare_status tare_statsd_start(tare_loop *loop, const tare_statsd_config *config,
                              tare_memory *memory, tare_statsd **client) {
    size_t size = TARE_DEFAULT(config->packet_size, 512);
    if (!config->to.host.size || size > 65000 ||
        size + 2 > TARE_DEFAULT(config->to.queue_size, 2048)) {
        return TARE_ERROR_ARGUMENT;
    }
    tare_statsd *self = tare_memory_take(memory, tare_statsd_size(config));
    if (!self) {
        return TARE_ERROR_MEMORY;
    }
    self->prefix = config->prefix;
    self->packet = tare_writer_of(self->line + size, size);
    self->packet_size = (uint16_t)size;
    self->flush_ms = (uint32_t)TARE_DEFAULT(config->flush_ms, 1000);
    if (tare_random_fill(tare_loop_random(loop), &self->chance, sizeof self->chance) != TARE_OK) {
        self->chance = 0;
    }
    tare_task_init(&self->task, tare_loop_scheduler(loop), run_statsd);
    tare_timer_init(&self->timer, &self->task);
    tare_courier_start(&self->courier, loop, &config->to, 8125, TARE_COURIER_LINES,
                       self->line + 2 * size);
    *client = self;
    return TARE_OK;
}

const tare_delivery *tare_statsd_count(const tare_statsd *client) {
    return &client->courier.delivery;
}

void tare_statsd_stop(tare_statsd *client) {
    tare_courier_stop(&client->courier);
    tare_timer_set(&client->timer, TARE_NEVER);
    tare_task_cancel(&client->task);
}
