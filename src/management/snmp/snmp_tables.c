/* The agent's variables: its own groups, and the search through all tables. */
#include "snmp_agent.h"

#include <string.h>

/* What a call to a handler counts for in the work budget. */
#define HANDLER_WEIGHT 64

static const uint32_t system_group[] = {1, 3, 6, 1, 2, 1, 1};
static const uint32_t snmp_group[] = {1, 3, 6, 1, 2, 1, 11};

static int describe_system(tare_snmp_event *event, void *user) {
    static const uint32_t unknown[] = {0, 0};
    const tare_snmp_agent *agent = user;
    const tare_snmp_config *config = &agent->config;
    const char *text = config->description;
    switch (event->column) {
    case 2:
        event->value.type = TARE_SNMP_IDENTIFIER;
        event->value.as.oid =
            config->object_id.count ? config->object_id : (tare_snmp_oid)TARE_SNMP_OID(unknown);
        return TARE_SNMP_DONE;
    case 3:
        event->value = snmp_uptime(agent);
        return TARE_SNMP_DONE;
    case 4:
        text = config->contact;
        break;
    case 5:
        text = config->name;
        break;
    case 6:
        text = config->location;
        break;
    case 7: /* A host with applications: layers 4 and 7. */
        event->value = tare_snmp_number(TARE_SNMP_INTEGER, 72);
        return TARE_SNMP_DONE;
    default:
        break;
    }
    event->value = tare_snmp_string(tare_text(text));
    return TARE_SNMP_DONE;
}

static int count_messages(tare_snmp_event *event, void *user) {
    const tare_snmp_counters *counters = &((const tare_snmp_agent *)user)->counters;
    uint32_t count;
    switch (event->column) {
    case 1:
        count = counters->received;
        break;
    case 3:
        count = counters->bad_versions;
        break;
    case 4:
        count = counters->bad_logins;
        break;
    case 5:
        count = counters->denied;
        break;
    case 6:
        count = counters->malformed;
        break;
    case 31:
        count = counters->dropped;
        break;
    default:
        return TARE_SNMP_ABSENT;
    }
    event->value = tare_snmp_number(TARE_SNMP_COUNTER, count);
    return TARE_SNMP_DONE;
}

static tare_status list_table(tare_snmp_agent *agent, const tare_snmp_table *table) {
    if (!table->handler || !table->columns || table->prefix.count < 2 ||
        table->prefix.count > TARE_SNMP_ARC_LIMIT - 2) {
        return TARE_ERROR_ARGUMENT;
    }
    uint32_t at = agent->table_count++;
    for (; at && tare_snmp_compare(agent->tables[at - 1]->prefix, table->prefix) > 0; at--) {
        agent->tables[at] = agent->tables[at - 1];
    }
    agent->tables[at] = table;
    return TARE_OK;
}

tare_status tare_snmp_list_tables(tare_snmp_agent *agent) {
    const tare_snmp_config *config = &agent->config;
    agent->own[0] =
        (tare_snmp_table){TARE_SNMP_OID(system_group), 7, true, false, describe_system, agent};
    agent->own[1] =
        (tare_snmp_table){TARE_SNMP_OID(snmp_group), 31, true, false, count_messages, agent};
    tare_status status = TARE_OK;
    for (uint32_t i = 0; i < (config->usm ? 4U : 2U) && status == TARE_OK; i++) {
        status = list_table(agent, i < 2 ? &agent->own[i] : &config->usm->tables[i - 2]);
    }
    for (uint32_t i = 0; i < config->table_count && status == TARE_OK; i++) {
        status = list_table(agent, &config->tables[i]);
    }
    /* A table may lie under a group, as long as it comes after the group's last variable. */
    for (uint32_t i = 1; i < agent->table_count && status == TARE_OK; i++) {
        const tare_snmp_table *outer = agent->tables[i - 1];
        tare_snmp_oid inner = agent->tables[i]->prefix;
        if (tare_snmp_within(inner, outer->prefix) &&
            (inner.count == outer->prefix.count ||
             inner.arcs[outer->prefix.count] <= outer->columns)) {
            status = TARE_ERROR_EXISTS;
        }
    }
    return status;
}

int tare_snmp_next_numbered(tare_snmp_event *event, uint32_t rows) {
    uint32_t after = event->index.count ? event->index.arcs[0] : 0;
    event->next[0] = after + 1;
    event->next_count = 1;
    return after < rows ? TARE_SNMP_DONE : TARE_SNMP_ABSENT;
}

uint32_t tare_snmp_row(const tare_snmp_event *event, uint32_t rows) {
    return event->index.count == 1 && event->index.arcs[0] <= rows ? event->index.arcs[0] : 0;
}

static bool has_column(const tare_snmp_table *table, const snmp_name *name) {
    size_t at = table->prefix.count;
    return name->count > at && name->arcs[at] - 1 < table->columns &&
           tare_snmp_within(snmp_oid_of(name), table->prefix);
}

static const tare_snmp_table *table_of(const tare_snmp_agent *agent) {
    for (uint32_t i = 0; i < agent->table_count; i++) {
        if (has_column(agent->tables[i], &agent->name)) {
            return agent->tables[i];
        }
    }
    return NULL;
}

/* `name` is in one of the table's columns. */
static int ask(tare_snmp_agent *agent, const tare_snmp_table *table, uint8_t kind) {
    tare_snmp_event *event = &agent->event;
    size_t at = table->prefix.count;
    event->type = kind;
    event->column = agent->name.arcs[at];
    event->index = (tare_snmp_oid){agent->name.arcs + at + 1, agent->name.count - at - 1};
    event->next = agent->spare.arcs;
    event->next_count = 0;
    tare_task_spend(&agent->task, HANDLER_WEIGHT);
    if (table->scalars && kind == TARE_SNMP_NEXT_ROW) {
        event->next[event->next_count++] = 0;
        return event->index.count ? TARE_SNMP_ABSENT : TARE_SNMP_DONE;
    }
    if (table->scalars && (event->index.count != 1 || event->index.arcs[0] != 0)) {
        return TARE_SNMP_ABSENT;
    }
    if (kind == TARE_SNMP_GET) {
        event->value.type = 0;
    }
    int result = table->handler(event, table->user);
    return kind <= TARE_SNMP_NEXT_ROW && result != TARE_SNMP_DONE && result != TARE_SNMP_ABSENT
               ? TARE_SNMP_FAILED
               : result;
}

/* Version 1 has no 64-bit counter (RFC 3584 section 4.2.2.1). */
static bool is_hidden(const tare_snmp_agent *agent) {
    return agent->request.version == SNMP_V1 && agent->event.value.type == TARE_SNMP_COUNTER64;
}

int tare_snmp_get(tare_snmp_agent *agent) {
    const tare_snmp_table *table = table_of(agent);
    int result = table ? ask(agent, table, TARE_SNMP_GET) : TARE_SNMP_ABSENT;
    if (result == TARE_SNMP_ABSENT || (result == TARE_SNMP_DONE && is_hidden(agent))) {
        agent->event.value.type = table ? SNMP_NO_SUCH_INSTANCE : SNMP_NO_SUCH_OBJECT;
        return TARE_SNMP_DONE;
    }
    return result;
}

/* Moves `name` up to the table's first column, if it is before that. False if it is past the last.
 */
static bool enter(const tare_snmp_table *table, snmp_name *name) {
    size_t at = table->prefix.count;
    bool before = tare_snmp_within(snmp_oid_of(name), table->prefix)
                      ? name->count == at || name->arcs[at] == 0
                      : tare_snmp_compare(snmp_oid_of(name), table->prefix) < 0;
    if (before) {
        memcpy(name->arcs, table->prefix.arcs, at * sizeof *name->arcs);
        name->arcs[at] = 1;
        name->count = at + 1;
    }
    return has_column(table, name);
}

/* One candidate: the next row, or else the top of the next column. */
static int advance(tare_snmp_agent *agent, const tare_snmp_table *table) {
    snmp_name *name = &agent->name;
    const tare_snmp_event *event = &agent->event;
    size_t index_at = table->prefix.count + 1;
    int result = ask(agent, table, TARE_SNMP_NEXT_ROW);
    if (result == TARE_SNMP_DONE) {
        /* A handler that does not move on would make a walk endless. */
        if (event->next_count > TARE_SNMP_ARC_LIMIT - index_at ||
            tare_snmp_compare((tare_snmp_oid){event->next, event->next_count}, event->index) <= 0) {
            return TARE_SNMP_FAILED;
        }
        memcpy(name->arcs + index_at, event->next, event->next_count * sizeof *name->arcs);
        name->count = index_at + event->next_count;
        result = ask(agent, table, TARE_SNMP_GET);
        if (result != TARE_SNMP_DONE || !is_hidden(agent)) {
            return result;
        }
    } else if (result != TARE_SNMP_ABSENT) {
        return result;
    }
    agent->request.table += name->arcs[index_at - 1] == table->columns;
    name->arcs[index_at - 1] += name->arcs[index_at - 1] < table->columns;
    name->count = index_at;
    return TARE_SNMP_ABSENT;
}

int tare_snmp_get_next(tare_snmp_agent *agent) {
    while (agent->request.table < agent->table_count) {
        const tare_snmp_table *table = agent->tables[agent->request.table];
        if (!enter(table, &agent->name)) {
            agent->request.table++;
            continue;
        }
        int result = advance(agent, table);
        if (result != TARE_SNMP_ABSENT) {
            return result;
        }
        if (tare_task_yields(&agent->task)) {
            return TARE_SNMP_LATER;
        }
    }
    agent->event.value.type = SNMP_END_OF_VIEW;
    return TARE_SNMP_DONE;
}

int tare_snmp_change(tare_snmp_agent *agent, uint8_t kind) {
    const tare_snmp_table *table = table_of(agent);
    if (!table || !table->writable) {
        return TARE_SNMP_NOT_WRITABLE;
    }
    int result = ask(agent, table, kind);
    return result == TARE_SNMP_ABSENT                           ? SNMP_NO_CREATION
           : result == TARE_SNMP_LATER && kind != TARE_SNMP_SET ? TARE_SNMP_FAILED
                                                                : result;
}
