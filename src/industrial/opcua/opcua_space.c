/* Nodes, their ids and their places. A property's id is opaque, so that no name can clash with it:
 * its owner's name, and a byte for which property it is. */
#include "opcua_serving.h"

#define POINTS_CURSOR NODE(POINT, 0)
#define OWN_CURSOR NODE(OWN, 0)

enum { POINTS_SPACE = 1, OWN_SPACE = 2 };

static uint32_t point_count(const tare_opcua_server *server) {
    return server->config.points ? tare_points_total(server->config.points) : 0;
}

uint32_t tare_opcua_argument_count(const tare_opcua_argument *list) {
    uint32_t count = 0;
    while (list && list[count].name) {
        count++;
    }
    return count;
}

bool tare_opcua_exists(const tare_opcua_server *server, opcua_node node) {
    uint32_t family = FAMILY(node);
    if (family == STANDARD) {
        return tare_opcua_standard(node);
    }
    if (family >= OWN) {
        if (family > OWN_OUTPUTS || INDEX(node) >= server->config.node_count) {
            return false;
        }
        const tare_opcua_node *own = &server->config.nodes[INDEX(node)];
        return family == OWN ||
               (own->node_class == TARE_OPCUA_METHOD &&
                tare_opcua_argument_count(family == OWN_INPUTS ? own->inputs : own->outputs));
    }
    if (INDEX(node) >= point_count(server)) {
        return false;
    }
    const tare_point_definition *point = tare_points_definition(server->config.points, INDEX(node));
    return family == POINT || (point->type != TARE_TYPE_BOOL && point->type != TARE_TYPE_TEXT &&
                               (family == POINT_UNIT ? point->unit && *point->unit
                                                     : point->minimum != 0 || point->maximum != 0));
}

static opcua_node find_by_name(const tare_opcua_config *config, uint16_t space, tare_slice name) {
    uint32_t index;
    if (space == POINTS_SPACE && config->points &&
        tare_points_find(config->points, name, &index) == TARE_OK) {
        return NODE(POINT, index);
    }
    for (index = 0; space == OWN_SPACE && index < config->node_count; index++) {
        if (tare_slice_equal(name, tare_text(config->nodes[index].id))) {
            return NODE(OWN, index);
        }
    }
    return 0;
}

opcua_node tare_opcua_read_node(const tare_opcua_server *server, tare_reader *reader) {
    opcua_id id = tare_opcua_read_id(reader);
    if (id.kind == ID_STRING) {
        return find_by_name(&server->config, id.space, id.bytes);
    }
    if (id.kind != ID_OPAQUE || !id.bytes.size) {
        return id.kind == ID_NUMBER && !id.space && tare_opcua_standard(id.number) ? id.number : 0;
    }
    uint8_t which = id.bytes.data[--id.bytes.size];
    opcua_node owner = find_by_name(&server->config, id.space, id.bytes);
    return owner && (which == 1 || which == 2) && tare_opcua_exists(server, owner + NODE(which, 0))
               ? owner + NODE(which, 0)
               : 0;
}

static tare_slice full_name(const tare_opcua_config *config, opcua_node node) {
    return tare_text(FAMILY(node) >= OWN
                         ? config->nodes[INDEX(node)].id
                         : tare_points_definition(config->points, INDEX(node))->name);
}

void tare_opcua_write_node(const tare_opcua_server *server, tare_writer *out, opcua_node node) {
    if (FAMILY(node) == STANDARD) {
        tare_opcua_write_standard_id(out, node);
        return;
    }
    bool is_own = FAMILY(node) >= OWN;
    uint8_t which = (uint8_t)(FAMILY(node) - (is_own ? OWN : POINT));
    tare_slice name = full_name(&server->config, node);
    tare_write_u8(out, which ? ID_OPAQUE : ID_STRING);
    tare_write_le(out, is_own ? OWN_SPACE : POINTS_SPACE, 2);
    opcua_write_u32(out, (uint32_t)name.size + (which != 0));
    tare_write_bytes(out, name);
    tare_write_bytes(out, tare_slice_of(&which, which != 0));
}

static opcua_description describe_point(const tare_opcua_server *server, uint32_t index) {
    const tare_point_definition *point = tare_points_definition(server->config.points, index);
    return (opcua_description){.name = tare_text(point->name),
                               .name_space = POINTS_SPACE,
                               .node_class = TARE_OPCUA_VARIABLE,
                               .parent = ID_OBJECTS,
                               .reference = ID_ORGANIZES,
                               .definition = tare_opcua_exists(server, NODE(POINT_RANGE, index))
                                                 ? ID_ANALOG_ITEM_TYPE
                                             : tare_opcua_exists(server, NODE(POINT_UNIT, index))
                                                 ? ID_ANALOG_UNIT_TYPE
                                                 : ID_BASE_DATA_VARIABLE_TYPE,
                               .data_type = opcua_type_of(point->type),
                               .flags = point->writable ? IS_WRITABLE : 0};
}

static opcua_node parent_of(const tare_opcua_config *config, uint32_t index) {
    const tare_opcua_node *parent = config->nodes[index].parent;
    return parent ? NODE(OWN, (uint32_t)(parent - config->nodes)) : ID_OBJECTS;
}

static opcua_description describe_own(const tare_opcua_config *config, uint32_t index) {
    const tare_opcua_node *own = &config->nodes[index];
    tare_slice name = {0};
    for (tare_slice rest = tare_text(own->id); rest.size;) {
        name = tare_slice_split(&rest, '.');
    }
    return (opcua_description){
        .name = name,
        .name_space = OWN_SPACE,
        .node_class = own->node_class,
        .parent = parent_of(config, index),
        .reference =
            own->parent || own->node_class == TARE_OPCUA_METHOD ? ID_HAS_COMPONENT : ID_ORGANIZES,
        .definition = own->node_class == TARE_OPCUA_OBJECT     ? ID_BASE_OBJECT_TYPE
                      : own->node_class == TARE_OPCUA_VARIABLE ? ID_BASE_DATA_VARIABLE_TYPE
                                                               : 0,
        .data_type = own->type,
        .flags = (uint8_t)((own->count ? IS_ARRAY : 0) | (own->writable ? IS_WRITABLE : 0))};
}

static opcua_description describe_property(opcua_node node) {
    static const char *const names[] = {[POINT_UNIT] = "EngineeringUnits",
                                        [POINT_RANGE] = "EURange",
                                        [OWN_INPUTS] = "InputArguments",
                                        [OWN_OUTPUTS] = "OutputArguments"};
    bool is_own = FAMILY(node) > OWN;
    return (opcua_description){.name = tare_text(names[FAMILY(node)]),
                               .node_class = TARE_OPCUA_VARIABLE,
                               .parent = NODE(is_own ? OWN : POINT, INDEX(node)),
                               .reference = ID_HAS_PROPERTY,
                               .definition = ID_PROPERTY_TYPE,
                               .data_type = is_own                       ? ID_ARGUMENT
                                            : FAMILY(node) == POINT_UNIT ? ID_EU_INFORMATION
                                                                         : ID_RANGE,
                               .flags = is_own ? IS_ARRAY : 0};
}

opcua_description tare_opcua_describe(const tare_opcua_server *server, opcua_node node) {
    if (FAMILY(node) != STANDARD) {
        return FAMILY(node) == POINT ? describe_point(server, INDEX(node))
               : FAMILY(node) == OWN ? describe_own(&server->config, INDEX(node))
                                     : describe_property(node);
    }
    const opcua_standard_node *standard = tare_opcua_standard(node);
    return (opcua_description){.name = tare_text(standard->name),
                               .node_class = standard->node_class,
                               .parent = standard->parent,
                               .reference = standard->reference,
                               .definition = standard->definition,
                               .data_type = standard->data_type,
                               .flags = standard->flags};
}

/* The cursor passes over standard nodes or properties, then points, then the application's. */
opcua_node tare_opcua_next_child(const tare_opcua_server *server, opcua_node node,
                                 uint32_t *cursor) {
    const opcua_standard_node *standard;
    while (FAMILY(node) == STANDARD && (standard = tare_opcua_standard_at(*cursor))) {
        ++*cursor;
        if (standard->parent == node) {
            return standard->id;
        }
    }
    while ((FAMILY(node) == POINT || FAMILY(node) == OWN) && *cursor < 2) {
        opcua_node property = node + NODE(++*cursor, 0);
        if (tare_opcua_exists(server, property)) {
            return property;
        }
    }
    *cursor = *cursor < POINTS_CURSOR ? POINTS_CURSOR : *cursor;
    if (node == ID_OBJECTS && *cursor - POINTS_CURSOR < point_count(server)) {
        return (*cursor)++;
    }
    *cursor = *cursor < OWN_CURSOR ? OWN_CURSOR : *cursor;
    while ((node == ID_OBJECTS || FAMILY(node) == OWN) &&
           *cursor - OWN_CURSOR < server->config.node_count) {
        if (parent_of(&server->config, (*cursor)++ - OWN_CURSOR) == node) {
            return *cursor - 1;
        }
    }
    return 0;
}
