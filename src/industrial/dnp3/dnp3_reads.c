/* What a read asks for, and the present values. */
#include "dnp3_outstation.h"

#include "../../core/search.h"

#define CLASS_GROUP 60
#define EVERY_KIND 0x1f
#define EVERY_CLASS 0x0e
#define RANGE_HEADER 7

uint32_t tare_dnp3_find(const tare_dnp3_config *config, unsigned kind, uint32_t index) {
    const tare_dnp3_mapping *all = config->mappings;
    uint32_t at;
    TARE_SEARCH(at, config->count,
                all[at].kind < kind || (all[at].kind == kind && all[at].index < index));
    return at;
}

static void add(dnp3_session *session, dnp3_selection selection) {
    if (session->selection_count < DNP3_SELECTION_LIMIT) {
        session->selections[session->selection_count++] = selection;
    } else {
        session->faults |= DNP3_BAD_PARAMETER;
    }
}

static void select_values(tare_dnp3_outstation *self, tare_reader *headers,
                          const dnp3_header *header, unsigned kind) {
    uint32_t count = header->prefix_size ? 1 : header->count;
    for (uint32_t i = 0; i < header->count / count && headers->status == TARE_OK; i++) {
        uint32_t first =
            header->prefix_size ? tare_read_le(headers, header->prefix_size) : header->first;
        dnp3_selection range = {.next = tare_dnp3_find(&self->config, kind, first),
                                .end = tare_dnp3_find(&self->config, kind, first + count),
                                .variation = header->variation};
        self->session.faults |=
            !header->all && range.end - range.next != count ? DNP3_BAD_PARAMETER : 0;
        if (headers->status == TARE_OK) {
            add(&self->session, range);
        }
    }
}

void tare_dnp3_select_objects(tare_dnp3_outstation *self, tare_reader *headers) {
    dnp3_session *session = &self->session;
    session->selection_count = 0;
    while (headers->rest.size) {
        dnp3_header header = tare_dnp3_read_header(headers);
        int kind = tare_dnp3_kind_of(header.group, false);
        int event_kind = tare_dnp3_kind_of(header.group, true);
        bool is_class = header.group == CLASS_GROUP && header.variation - 1U < 4;
        if (headers->status != TARE_OK) {
            return;
        }
        if (kind >= 0 && tare_dnp3_variation((unsigned)kind, false, header.variation, 0)) {
            select_values(self, headers, &header, (unsigned)kind);
            continue;
        }
        tare_read_bytes(headers, (size_t)header.prefix_size * header.count);
        if (!is_class && (event_kind < 0 ||
                          !tare_dnp3_variation((unsigned)event_kind, true, header.variation, 0))) {
            session->faults |= DNP3_NO_OBJECT;
        } else if (header.ranged || header.prefix_size ||
                   (is_class && header.variation == 1 && !header.all)) {
            session->faults |= DNP3_BAD_PARAMETER;
        } else if (!is_class) {
            add(session, (dnp3_selection){0, header.count, header.variation,
                                          (uint8_t)(1 << event_kind), EVERY_CLASS});
        } else if (header.variation == 1) {
            add(session, (dnp3_selection){.end = self->config.count});
        } else {
            add(session, (dnp3_selection){0, header.count, 0, EVERY_KIND,
                                          (uint8_t)(1 << (header.variation - 1))});
        }
    }
}

/* A variation without flags would pass a bad value off as good, so it gives way. */
static const dnp3_variation *choose(const tare_dnp3_outstation *self, const dnp3_selection *range,
                                    tare_sample *sample) {
    const tare_dnp3_mapping *mapping = &self->config.mappings[range->next];
    tare_points_get(self->config.points, mapping->point, sample);
    const dnp3_variation *asked =
        tare_dnp3_variation(mapping->kind, false, range->variation, sample->value.type);
    return (asked->parts & DNP3_FLAGS) ||
                   (sample->has_value && sample->quality == TARE_QUALITY_GOOD)
               ? asked
               : tare_dnp3_variation(mapping->kind, false, 0, TARE_TYPE_I32);
}

/* One header, and the neighbours that can go under it. */
static void write_run(tare_dnp3_outstation *self, dnp3_selection *range, tare_writer *fragment) {
    tare_sample sample;
    const dnp3_variation *variation = choose(self, range, &sample);
    uint32_t first = self->config.mappings[range->next].index;
    uint32_t count = 0;
    tare_writer header = tare_writer_of(tare_write_space(fragment, RANGE_HEADER), RANGE_HEADER);
    do {
        if (!(variation->parts & DNP3_PACKED)) {
            tare_dnp3_write_object(fragment, variation, &sample);
        } else {
            if (count % 8 == 0) {
                tare_write_u8(fragment, 0);
            }
            fragment->data[fragment->size - 1] |=
                (uint8_t)((tare_value_number(sample.value) != 0) << count % 8);
        }
        count++;
    } while (++range->next < range->end &&
             fragment->capacity - fragment->size >= DNP3_LONGEST_OBJECT &&
             self->config.mappings[range->next].index == first + count &&
             choose(self, range, &sample) == variation);
    tare_write_be(&header,
                  (uint32_t)variation->group << 16 | (uint32_t)variation->number << 8 | 0x01, 3);
    tare_write_le(&header, first, 2);
    tare_write_le(&header, first + count - 1, 2);
}

bool tare_dnp3_write_values(tare_dnp3_outstation *self, tare_writer *fragment) {
    for (size_t i = 0; i < self->session.selection_count; i++) {
        dnp3_selection *range = &self->session.selections[i];
        while (!range->kinds && range->next < range->end) {
            if (fragment->capacity - fragment->size < RANGE_HEADER + DNP3_LONGEST_OBJECT) {
                return false;
            }
            write_run(self, range, fragment);
        }
    }
    return true;
}
