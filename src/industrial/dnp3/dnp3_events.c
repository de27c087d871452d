/* Changes, kept in a ring until the master has confirmed them. */
#include "dnp3_outstation.h"

#include "../../points/value_fit.h"

static dnp3_event *event_at(const tare_dnp3_outstation *self, uint32_t place) {
    place += self->oldest;
    return &self->events[place < self->config.events ? place : place - self->config.events];
}

static const tare_dnp3_mapping *mapping_of(const tare_dnp3_outstation *self,
                                           const dnp3_event *event) {
    return &self->config.mappings[event->mapping];
}

static void note_loss(tare_dnp3_outstation *self) {
    self->indications |= DNP3_OVERFLOW;
    self->counters.overflows++;
    self->told &= (uint16_t)~DNP3_OVERFLOW;
}

void tare_dnp3_note_value(tare_dnp3_outstation *self, const tare_sample *sample, bool quietly) {
    uint32_t index = self->mapping_of[sample->point];
    if (index == UINT32_MAX || !self->config.mappings[index].event_class) {
        return;
    }
    const tare_dnp3_mapping *mapping = &self->config.mappings[index];
    dnp3_reported *last = &self->reported[index];
    bool binary = mapping->kind <= TARE_DNP3_BINARY_OUTPUT;
    double number = tare_value_number(sample->value);
    double deadband = binary ? 0 : (double)mapping->deadband;
    number = binary ? number != 0 : number;
    if (!quietly && last->quality == sample->quality && last->has_value == sample->has_value &&
        number - last->number <= deadband && last->number - number <= deadband) {
        return;
    }
    *last = (dnp3_reported){number, sample->quality, sample->has_value};
    if (quietly) {
        return;
    }
    if (self->event_count == self->config.events) {
        const dnp3_event *lost = event_at(self, 0);
        self->unsent[mapping_of(self, lost)->event_class] -= !lost->sent;
        self->oldest = (uint32_t)(event_at(self, 1) - self->events);
        self->event_count--;
        note_loss(self);
    }
    *event_at(self, self->event_count++) = (dnp3_event){
        sample->time, tare_value_bits(sample->value), index, sample->quality, sample->has_value,
        false};
    self->unsent[mapping->event_class]++;
}

void tare_dnp3_collect(tare_dnp3_outstation *self) {
    tare_sample change;
    tare_status status;
    while ((status = tare_points_peek(&self->cursor, &change)) != TARE_AGAIN) {
        status == TARE_OK ? tare_dnp3_note_value(self, &change, false) : note_loss(self);
        tare_points_consume(&self->cursor);
    }
}

static dnp3_selection *selection_for(const tare_dnp3_mapping *mapping, dnp3_selection *selections,
                                     size_t count) {
    for (dnp3_selection *each = selections; each < selections + count; each++) {
        if ((each->kinds >> mapping->kind & 1) && (each->classes >> mapping->event_class & 1) &&
            each->next < each->end) {
            return each;
        }
    }
    return NULL;
}

/* In the order in which they happened, each after its index. */
bool tare_dnp3_write_events(tare_dnp3_outstation *self, tare_writer *fragment,
                            dnp3_selection *selections, size_t count) {
    const dnp3_variation *open = NULL;
    size_t count_at = 0;
    uint32_t under_header = 0;
    for (uint32_t place = 0; place < self->event_count; place++) {
        dnp3_event *event = event_at(self, place);
        const tare_dnp3_mapping *mapping = mapping_of(self, event);
        dnp3_selection *selection = event->sent ? NULL : selection_for(mapping, selections, count);
        if (!selection) {
            continue;
        }
        if (fragment->capacity - fragment->size < 7 + DNP3_LONGEST_OBJECT) {
            return false;
        }
        int type = tare_points_definition(self->config.points, mapping->point)->type;
        const dnp3_variation *variation =
            tare_dnp3_variation(mapping->kind, true, selection->variation, type);
        if (variation != open) {
            const uint8_t header[] = {variation->group, variation->number, 0x28, 0, 0};
            tare_write_bytes(fragment, tare_slice_of(header, sizeof header));
            open = variation;
            count_at = fragment->size - 2;
            under_header = 0;
        }
        tare_writer field = tare_writer_of(fragment->data + count_at, 2);
        tare_write_le(&field, ++under_header, 2);
        tare_write_le(fragment, mapping->index, 2);
        tare_sample sample = {
            .quality = event->quality,
            .has_value = event->has_value,
            .value = tare_value_of_bits(event->bits, type == TARE_TYPE_I16 ? TARE_TYPE_I32 : type),
            .time = event->time};
        tare_dnp3_write_object(fragment, variation, &sample);
        event->sent = true;
        self->unsent[mapping->event_class]--;
        selection->next++;
    }
    return true;
}

void tare_dnp3_settle_events(tare_dnp3_outstation *self, bool confirmed) {
    uint32_t kept = 0;
    for (uint32_t place = 0; place < self->event_count; place++) {
        dnp3_event event = *event_at(self, place);
        if (!event.sent || !confirmed) {
            self->unsent[mapping_of(self, &event)->event_class] += event.sent;
            event.sent = false;
            *event_at(self, kept++) = event;
        }
    }
    self->event_count = kept;
}
