/* Between the bytes of an assembly and its points. */
#include "enip_serving.h"

#include "../../core/endian.h"
#include "../../core/search.h"
#include "../../points/value_fit.h"
#include <string.h>

size_t tare_enip_member_size(int type) {
    static const uint8_t sizes[TARE_TYPE_TEXT] = {0, 1, 2, 2, 4, 4, 4, 8};
    return (unsigned)type < sizeof sizes ? sizes[type] : 0;
}

static int type_of(const tare_enip_config *config, const tare_enip_member *member) {
    return tare_points_definition(config->points, member->point)->type;
}

bool tare_enip_check_members(const tare_enip_config *config) {
    /* Places are compared as the assembly, the byte and the mask in one number. */
    uint64_t next = (uint64_t)1 << 32;
    for (uint32_t i = 0; i < config->count; i++) {
        const tare_enip_member *each = &config->members[i];
        if (!config->points || each->point >= tare_points_total(config->points)) {
            return false;
        }
        size_t size = tare_enip_member_size(type_of(config, each));
        uint64_t place = (uint64_t)each->assembly << 32 | (uint32_t)each->offset << 8 | each->mask;
        if (!size || place < next || each->offset + size > TARE_ENIP_ASSEMBLY_LIMIT ||
            (each->mask && (size > 1 || (each->mask & (each->mask - 1))))) {
            return false;
        }
        next = place + (each->mask ? 1 : size << 8);
    }
    return true;
}

/* The first member of this assembly or a later one. */
static const tare_enip_member *search(const tare_enip_config *config, uint32_t instance) {
    uint32_t at;
    TARE_SEARCH(at, config->count, config->members[at].assembly < instance);
    return config->members + at;
}

const tare_enip_member *tare_enip_find_assembly(const tare_enip_config *config, uint32_t instance) {
    const tare_enip_member *first = config->count ? search(config, instance) : NULL;
    return first && first < config->members + config->count && first->assembly == instance ? first
                                                                                           : NULL;
}

static const tare_enip_member *end_of(const tare_enip_config *config,
                                      const tare_enip_member *first) {
    return search(config, first->assembly + 1U);
}

size_t tare_enip_assembly_size(const tare_enip_config *config, const tare_enip_member *first) {
    const tare_enip_member *last = end_of(config, first) - 1;
    return last->offset + tare_enip_member_size(type_of(config, last));
}

int tare_enip_get_assembly(const tare_enip_config *config, const tare_enip_member *first,
                           tare_writer *reply) {
    size_t size = tare_enip_assembly_size(config, first);
    uint8_t *bytes = tare_write_space(reply, size);
    if (!bytes) {
        return CIP_REPLY_TOO_LARGE;
    }
    memset(bytes, 0, size);
    for (const tare_enip_member *each = first, *end = end_of(config, first); each < end; each++) {
        tare_sample sample;
        tare_points_get(config->points, each->point, &sample);
        if (!config->serves_bad && (each->needs_value ? sample.quality != TARE_QUALITY_GOOD
                                                      : sample.quality == TARE_QUALITY_BAD)) {
            reply->size -= size;
            return CIP_STATE_CONFLICT;
        }
        uint64_t bits = tare_value_bits(sample.value);
        bits = each->mask && bits ? each->mask : bits;
        for (size_t i = 0, width = tare_enip_member_size(sample.value.type); i < width; i++) {
            bytes[each->offset + i] |= (uint8_t)bits;
            bits >>= 8;
        }
    }
    return CIP_SUCCESS;
}

static tare_value value_of(const tare_enip_config *config, const tare_enip_member *member,
                           tare_slice data) {
    int type = type_of(config, member);
    tare_reader reader = tare_reader_of(tare_slice_after(data, member->offset));
    uint64_t bits = type == TARE_TYPE_F64 ? tare_read_le64(&reader)
                                          : tare_read_le(&reader, tare_enip_member_size(type));
    return type == TARE_TYPE_BOOL ? tare_value_bool(member->mask ? bits & member->mask : bits)
                                  : tare_value_of_bits(bits, type);
}

static int check_write(const tare_enip_config *config, const tare_enip_member *first,
                       tare_slice data) {
    size_t size = tare_enip_assembly_size(config, first);
    int status = data.size < size ? CIP_TOO_LITTLE : data.size > size ? CIP_TOO_MUCH : CIP_SUCCESS;
    for (const tare_enip_member *each = first, *end = end_of(config, first); each < end; each++) {
        tare_value value = value_of(config, each, data);
        if (!tare_points_definition(config->points, each->point)->writable) {
            return CIP_NOT_SETTABLE;
        }
        if (!status && tare_points_check(config->points, each->point, &value) != TARE_OK) {
            status = CIP_BAD_VALUE;
        }
    }
    return status;
}

int tare_enip_set_assembly(enip_session *session, const tare_enip_member *first, tare_slice data) {
    const tare_enip_config *config = &session->adapter->config;
    enip_progress *progress = &session->progress;
    int refusal = progress->members ? CIP_SUCCESS : check_write(config, first, data);
    if (refusal || progress->repeated) {
        return refusal ? refusal : progress->store_failed ? CIP_STORE_FAILURE : CIP_SUCCESS;
    }
    tare_status status = progress->members ? tare_point_command_result(&session->write) : TARE_OK;
    for (const tare_enip_member *each = first + progress->members, *end = end_of(config, first);
         status == TARE_OK && each < end; each++) {
        progress->members++;
        status = tare_points_write(config->points, &session->write, each->point,
                                   value_of(config, each, data), &session->task);
    }
    if (status == TARE_AGAIN) {
        return CIP_LATER;
    }
    progress->members = 0;
    progress->store_failed |= status != TARE_OK;
    return status == TARE_OK ? CIP_SUCCESS : CIP_STORE_FAILURE;
}
