#include "mtconnect_document.h"

#include "../../core/compiler.h"
#include <string.h>
#include <tare/date.h>
#include <tare/number.h>
#include <tare/xml.h>

enum { HEADER, DEVICE, BODY };

/* Inlined, a short literal is a few stores. */
static inline void put(tare_writer *output, tare_slice text) {
    uint8_t *space = tare_write_space(output, text.size);
    if (space) {
        memcpy(space, text.data, text.size);
    }
}

#define PUT(literal) put(output, TARE_TEXT(literal))

static void put_text(tare_writer *output, const char *opening, const char *text) {
    if (text) {
        tare_write_text(output, opening);
        tare_write_xml_text(output, tare_text(text));
        tare_write_u8(output, '"');
    }
}

static void put_number(tare_writer *output, tare_slice opening, uint64_t number) {
    tare_write_bytes(output, opening);
    tare_write_decimal(output, number);
    tare_write_u8(output, '"');
}

static const char *root_of(const mtconnect_document *document) {
    return document->kind == MTCONNECT_PROBE   ? "MTConnectDevices"
           : document->kind == MTCONNECT_ERROR ? "MTConnectError"
                                               : "MTConnectStreams";
}

static void write_header(const tare_mtconnect *agent, const mtconnect_document *document,
                         tare_writer *output) {
    PUT(TARE_XML_DECLARATION "<");
    tare_write_text(output, root_of(document));
    PUT(" xmlns=\"urn:mtconnect.org:");
    tare_write_text(output, root_of(document));
    PUT(":2.4\">\n<Header version=\"2.4.0.0\" creationTime=\"");
    tare_write_timestamp(output, document->time);
    put_text(output, "\" sender=\"", agent->config.name);
    put_number(output, TARE_TEXT(" instanceId=\""), agent->instance);
    put_number(output, TARE_TEXT(" bufferSize=\""), agent->config.observations);
    if (document->kind != MTCONNECT_ERROR) {
        PUT(" deviceModelChangeTime=\"");
        tare_write_timestamp(output, agent->started);
        PUT("\"");
    }
    if (document->kind == MTCONNECT_PROBE) {
        PUT(" assetBufferSize=\"1\" assetCount=\"0\"");
    } else if (document->kind != MTCONNECT_ERROR) {
        put_number(output, TARE_TEXT(" firstSequence=\""), document->first);
        put_number(output, TARE_TEXT(" lastSequence=\""), document->last);
        put_number(output, TARE_TEXT(" nextSequence=\""), document->next);
    }
    PUT("/>\n");
}

/* Ids that are made up begin with an underscore, so no point's name is one of them. */
static bool is_id(tare_slice name) {
    for (size_t i = 0; i < name.size; i++) {
        unsigned byte = name.data[i];
        if ((byte | 0x20) - 'a' >= 26 &&
            (!i || (byte - '0' >= 10 && byte != '_' && byte != '-' && byte != '.'))) {
            return false;
        }
    }
    return true;
}

static tare_slice name_of(const tare_mtconnect *agent, uint32_t index) {
    const tare_mtconnect_config *config = &agent->config;
    return index < config->item_count
               ? tare_text(tare_points_definition(config->points, config->items[index].point)->name)
               : TARE_TEXT("_availability");
}

/* Returns whether it is the name itself. */
static bool write_id(const tare_mtconnect *agent, uint32_t index, tare_slice name,
                     tare_writer *output) {
    bool plain = index == agent->config.item_count || is_id(name);
    if (plain) {
        tare_write_bytes(output, name);
    } else {
        PUT("_p");
        tare_write_decimal(output, agent->config.items[index].point);
    }
    return plain;
}

/* From the id's value to the end of the attributes that the two documents share. */
static void write_identity(const tare_mtconnect *agent, uint32_t index, const char *sub_type,
                           tare_writer *output) {
    tare_slice name = name_of(agent, index);
    bool plain = write_id(agent, index, name, output);
    PUT("\" name=\"");
    plain ? tare_write_bytes(output, name) : tare_write_xml_text(output, name);
    PUT("\"");
    put_text(output, " subType=\"", sub_type);
}

static void write_item(const tare_mtconnect *agent, uint32_t index, tare_writer *output) {
    static const char *const categories[] = {"SAMPLE", "EVENT", "CONDITION"};
    const tare_mtconnect_item *item = tare_mtconnect_item_at(agent, index);
    PUT("<DataItem id=\"");
    write_identity(agent, index, item->sub_type, output);
    put_text(output, " type=\"", item->type->name);
    put_text(output, " category=\"", categories[mtconnect_group_of(item) % MTCONNECT_CATEGORIES]);
    put_text(output, " units=\"", item->units);
    PUT("/>\n");
}

static void write_value(const tare_mtconnect_item *item, tare_value value, tare_writer *output) {
    uint8_t form = item->condition ? TARE_MTCONNECT_TEXT : item->type->form;
    if (!value.type) {
        PUT("UNAVAILABLE");
    } else if (form == TARE_MTCONNECT_WORD) {
        tare_write_bytes(output, tare_mtconnect_word(item, value));
    } else if (value.type == TARE_TYPE_TEXT) {
        tare_write_xml_text(output, value.as.text);
    } else if (value.type == TARE_TYPE_BOOL && form != TARE_MTCONNECT_TEXT) {
        tare_write_decimal(output, (uint64_t)value.as.integer);
    } else {
        tare_write_value(output, form == TARE_MTCONNECT_INTEGER ? tare_value_round(value) : value);
    }
}

static void write_observation(const tare_mtconnect *agent, const observation *seen,
                              tare_writer *output) {
    const tare_mtconnect_item *item = tare_mtconnect_item_at(agent, seen->item);
    tare_value value = tare_mtconnect_value(seen);
    bool active =
        item->condition && value.type &&
        (value.type == TARE_TYPE_TEXT ? value.as.text.size != 0 : tare_value_number(value) != 0);
    tare_slice element = tare_text(!item->condition                          ? item->type->element
                                   : !value.type                             ? "Unavailable"
                                   : !active                                 ? "Normal"
                                   : item->condition == TARE_MTCONNECT_FAULT ? "Fault"
                                                                             : "Warning");
    PUT("<");
    tare_write_bytes(output, element);
    PUT(" dataItemId=\"");
    write_identity(agent, seen->item, item->sub_type, output);
    if (item->condition) {
        put_text(output, " type=\"", item->type->name);
    }
    if (active) {
        PUT(" conditionId=\"");
        write_id(agent, seen->item, name_of(agent, seen->item), output);
        PUT("\"");
    }
    PUT(" sequence=\"");
    tare_write_decimal(output, seen->sequence);
    PUT("\" timestamp=\"");
    tare_write_timestamp(output, seen->time);
    PUT("\">");
    if (!item->condition || active) {
        write_value(item, value, output);
    }
    PUT("</");
    tare_write_bytes(output, element);
    PUT(">\n");
}

/* For a probe, the groups are the components. */
static tare_status write_model(const tare_mtconnect *agent, mtconnect_document *document,
                               tare_writer *output) {
    const tare_mtconnect_config *config = &agent->config;
    unsigned component = document->place.group;
    uint32_t index = document->place.index++;
    if (index <= config->item_count) {
        if (tare_mtconnect_item_at(agent, index)->component == component) {
            tare_write_text(output, document->place.in_group ? "" : "<DataItems>\n");
            document->place.in_group = true;
            write_item(agent, index, output);
        }
        return TARE_OK;
    }
    tare_write_text(output, document->place.in_group ? "</DataItems>\n" : "");
    if (component) {
        PUT("</");
        tare_write_text(output, config->components[component - 1].type);
        PUT(">\n");
    }
    if (component == config->component_count) {
        tare_write_text(output, component ? "</Components>\n" : "");
        PUT("</Device>\n</Devices>\n</MTConnectDevices>\n");
        return TARE_END;
    }
    tare_write_text(output, component ? "<" : "<Components>\n<");
    tare_write_text(output, config->components[component].type);
    put_number(output, TARE_TEXT(" id=\"_c"), component + 1);
    put_text(output, " name=\"", config->components[component].name);
    PUT(">\n");
    document->place.group++;
    document->place.index = 0;
    document->place.in_group = false;
    return TARE_OK;
}

static const char *const group_tags[] = {"Samples>\n", "Events>\n", "Condition>\n"};

static void open_group(const tare_mtconnect *agent, mtconnect_document *document,
                       tare_writer *output) {
    unsigned component = document->place.group / MTCONNECT_CATEGORIES;
    const tare_mtconnect_component *part =
        component ? &agent->config.components[component - 1] : NULL;
    if (!document->place.in_component) {
        put_text(output, "<ComponentStream component=\"", part ? part->type : "Device");
        put_number(output, TARE_TEXT(" componentId=\"_c"), component);
        put_text(output, " name=\"", part ? part->name : agent->config.name);
        PUT(">\n");
    }
    PUT("<");
    tare_write_text(output, group_tags[document->place.group % MTCONNECT_CATEGORIES]);
    document->place.in_component = document->place.in_group = true;
}

/* Moves to the next group that has an item. */
static tare_status close_group(const tare_mtconnect *agent, mtconnect_document *document,
                               tare_writer *output) {
    unsigned group = document->place.group;
    unsigned next = group + 1;
    uint64_t later = agent->groups >> next;
    for (; later && !(later & 1); later >>= 1) {
        next++;
    }
    if (document->place.in_group) {
        PUT("</");
        tare_write_text(output, group_tags[group % MTCONNECT_CATEGORIES]);
    }
    if (document->place.in_component &&
        (!later || next / MTCONNECT_CATEGORIES != group / MTCONNECT_CATEGORIES)) {
        PUT("</ComponentStream>\n");
        document->place.in_component = false;
    }
    document->place.group = (uint8_t)next;
    document->place.index = 0;
    document->place.in_group = false;
    if (!later) {
        PUT("</DeviceStream>\n</Streams>\n</MTConnectStreams>\n");
    }
    return later ? TARE_OK : TARE_END;
}

/* Passes over this many candidates of other groups in one piece. */
#define SCAN_STEP 16

static tare_status write_streams(const tare_mtconnect *agent, mtconnect_document *document,
                                 tare_writer *output) {
    bool sampling = document->kind == MTCONNECT_SAMPLE;
    uint32_t count =
        sampling ? (uint32_t)(document->next - document->from) : agent->config.item_count + 1;
    for (size_t step = 0; step < SCAN_STEP; step++) {
        const observation *seen = NULL;
        tare_status status = TARE_END;
        if (document->place.index == count) {
            return close_group(agent, document, output);
        }
        uint32_t index = document->place.index++;
        if (sampling) {
            seen = tare_mtconnect_observation(agent, document->from + index);
            status = !seen                                  ? TARE_ERROR_OVERFLOW
                     : seen->group == document->place.group ? TARE_OK
                                                            : TARE_END;
        } else if (mtconnect_group_of(tare_mtconnect_item_at(agent, index)) ==
                   document->place.group) {
            status = tare_mtconnect_state_at(agent, index, document->next - 1, &seen);
        }
        if (status == TARE_OK && !document->place.in_group) {
            /* A piece of its own. */
            document->place.index--;
            open_group(agent, document, output);
        } else if (status == TARE_OK) {
            write_observation(agent, seen, output);
        }
        if (status != TARE_END) {
            return status;
        }
    }
    return TARE_OK;
}

tare_status tare_mtconnect_write(const tare_mtconnect *agent, mtconnect_document *document,
                                 tare_writer *output) {
    bool probing = document->kind == MTCONNECT_PROBE;
    if (document->place.part == BODY) {
        return probing ? write_model(agent, document, output)
                       : write_streams(agent, document, output);
    }
    if (document->place.part++ == HEADER) {
        write_header(agent, document, output);
    } else if (document->kind == MTCONNECT_ERROR) {
        put_text(output, "<Errors>\n<Error errorCode=\"", document->code);
        PUT(">");
        tare_write_text(output, document->complaint);
        PUT("</Error>\n</Errors>\n</MTConnectError>\n");
        return TARE_END;
    } else {
        tare_write_text(output,
                        probing ? "<Devices>\n<Device id=\"_c0\"" : "<Streams>\n<DeviceStream");
        put_text(output, " name=\"", agent->config.name);
        put_text(output, " uuid=\"", agent->config.uuid);
        PUT(">\n");
    }
    return TARE_OK;
}
