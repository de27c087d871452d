/* The model's names: checked, sorted, found and listed. The slash and the dollar sign sort before
 * every character of a name, so the leaves in order also give the structures in order. */
#include "mms_model.h"

#include <string.h>

static const char *sorted_name(const mms_model *model, size_t place) {
    return model->config.variables[model->sorted[place]].name;
}

/* As strcmp. */
static int compare(const char *name, tare_slice key) {
    size_t i = 0;
    while (i < key.size && name[i] && (uint8_t)name[i] == key.data[i]) {
        i++;
    }
    return i == key.size ? name[i] != 0 : !name[i] ? -1 : (uint8_t)name[i] - key.data[i];
}

static bool begins(const char *name, tare_slice start) {
    size_t i = 0;
    while (i < start.size && name[i] && (uint8_t)name[i] == start.data[i]) {
        i++;
    }
    return i == start.size;
}

static bool is_within(const char *name, tare_slice node) {
    return begins(name, node) && (!name[node.size] || name[node.size] == '$');
}

static bool is_of(const char *name, tare_slice device) {
    return begins(name, device) && name[device.size] == '/';
}

/* The place of the first name that is not before `key`. */
static size_t seek(const mms_model *model, tare_slice key) {
    size_t low = 0, high = model->config.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (compare(sorted_name(model, middle), key) < 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

tare_slice tare_mms_key(mms_key *key, tare_slice device, tare_slice name) {
    tare_writer writer = tare_writer_of(key->bytes, sizeof key->bytes);
    tare_write_bytes(&writer, device);
    tare_write_u8(&writer, '/');
    tare_write_bytes(&writer, name);
    return writer.status == TARE_OK ? tare_written(&writer) : TARE_TEXT("~");
}

/* How many variables, from `known` on in the direction `step`, are within the node. Most nodes are
 * small, so the stride grows from one, and then shrinks. */
static ptrdiff_t extent(const tare_mms_variable *known, ptrdiff_t step, ptrdiff_t room,
                        tare_slice node) {
    ptrdiff_t count = 0, stride = 1;
    for (bool growing = true; stride; stride = growing ? 2 * stride : stride / 2) {
        if (count + stride <= room && is_within(known[step * (count + stride)].name, node)) {
            count += stride;
        } else {
            growing = false;
        }
    }
    return count;
}

bool tare_mms_find(const mms_model *model, tare_slice name, mms_node *node) {
    size_t place = seek(model, name);
    if (place == model->config.count || !is_within(sorted_name(model, place), name)) {
        return false;
    }
    ptrdiff_t index = (ptrdiff_t)model->sorted[place];
    const tare_mms_variable *known = model->config.variables + index;
    *node = (mms_node){known, known + 1, name.size};
    if (known->name[name.size]) {
        node->first -= extent(known, -1, index, name);
        node->end += extent(known, 1, (ptrdiff_t)model->config.count - 1 - index, name);
    }
    return true;
}

const tare_mms_data_set *tare_mms_find_data_set(const mms_model *model, tare_slice name) {
    for (uint32_t i = 0; i < model->config.data_set_count; i++) {
        if (!compare(model->config.data_sets[i].name, name)) {
            return &model->config.data_sets[i];
        }
    }
    return NULL;
}

bool tare_mms_has_device(const mms_model *model, tare_slice device) {
    size_t place = seek(model, device);
    return place < model->config.count && is_of(sorted_name(model, place), device);
}

static bool add_name(tare_writer *writer, size_t spare, tare_slice name) {
    if (writer->capacity - writer->size < spare + 2 + name.size) {
        return false;
    }
    tare_der_write(writer, MMS_IDENTIFIER, name);
    return true;
}

static bool list_devices(const mms_model *model, tare_writer *writer, size_t spare,
                         tare_slice after) {
    for (mms_key key;;) {
        size_t place = seek(model, tare_mms_key(&key, after, TARE_TEXT("~")));
        if (place == model->config.count) {
            return false;
        }
        tare_slice name = tare_text(sorted_name(model, place));
        after = tare_slice_split(&name, '/');
        if (!add_name(writer, spare, after)) {
            return true;
        }
    }
}

static bool list_variables(const mms_model *model, tare_writer *writer, size_t spare,
                           tare_slice device, tare_slice last) {
    for (size_t place = seek(model, last);
         place < model->config.count && is_of(sorted_name(model, place), device); place++) {
        tare_slice name = tare_text(sorted_name(model, place));
        size_t size = 0;
        while (size < name.size && size < last.size && name.data[size] == last.data[size]) {
            size++;
        }
        /* What ends within the part that it shares with the last name has been listed. */
        while (size++ < name.size) {
            if ((size == name.size || name.data[size] == '$') &&
                !add_name(writer, spare,
                          tare_slice_after(tare_slice_first(name, size), device.size + 1))) {
                return true;
            }
        }
        last = name;
    }
    return false;
}

bool tare_mms_list(const mms_model *model, tare_writer *writer, size_t spare, uint32_t category,
                   tare_slice device, tare_slice after) {
    if (category == MMS_DEVICES) {
        return !device.size && list_devices(model, writer, spare, after);
    }
    mms_key key;
    tare_slice last = tare_mms_key(&key, device, after);
    for (uint32_t i = 0; category == MMS_DATA_SETS && i < model->config.data_set_count; i++) {
        const char *name = model->config.data_sets[i].name;
        if (is_of(name, device) && compare(name, last) > 0 &&
            !add_name(writer, spare, tare_text(name + device.size + 1))) {
            return true;
        }
    }
    return category == MMS_VARIABLES && list_variables(model, writer, spare, device, last);
}

static bool is_name(tare_slice name, size_t depth) {
    uint8_t before = '$';
    for (size_t i = 0; i < name.size; i++) {
        uint8_t byte = name.data[i];
        if (byte == '$'
                ? before == '$' || !depth--
                : byte != '_' && (uint8_t)(byte - '0') > 9 && (uint8_t)((byte | 0x20) - 'a') > 25) {
            return false;
        }
        before = byte;
    }
    return before != '$' && name.size <= TARE_MMS_NAME_LIMIT;
}

static bool is_full_name(const char *text) {
    tare_slice name = tare_text(text);
    tare_slice device = tare_slice_split(&name, '/');
    return is_name(device, 0) && is_name(name, TARE_MMS_DEPTH_LIMIT);
}

static void sift(mms_model *model, size_t root, size_t end) {
    for (size_t child; (child = 2 * root + 1) < end; root = child) {
        child +=
            child + 1 < end && strcmp(sorted_name(model, child), sorted_name(model, child + 1)) < 0;
        if (strcmp(sorted_name(model, root), sorted_name(model, child)) >= 0) {
            return;
        }
        uint32_t held = model->sorted[root];
        model->sorted[root] = model->sorted[child];
        model->sorted[child] = held;
    }
}

static void sort(mms_model *model) {
    for (size_t root = model->config.count / 2; root--;) {
        sift(model, root, model->config.count);
    }
    for (size_t end = model->config.count; end-- > 1;) {
        uint32_t held = model->sorted[0];
        model->sorted[0] = model->sorted[end];
        model->sorted[end] = held;
        sift(model, 0, end);
    }
}

/* Each structure that begins here must have, in this run of variables, the one that a search for it
 * finds. Of two runs, one does not. */
static bool begins_whole_structures(const mms_model *model, size_t index) {
    const tare_mms_variable *variables = model->config.variables;
    const char *name = variables[index].name;
    for (size_t size = 0; name[size]; size++) {
        tare_slice node = tare_slice_of(name, size);
        if (name[size] == '$' && !(index && is_within(variables[index - 1].name, node))) {
            size_t found = model->sorted[seek(model, node)], end = index;
            while (end < model->config.count && is_within(variables[end].name, node)) {
                end++;
            }
            if (found < index || found >= end) {
                return false;
            }
        }
    }
    return true;
}

static tare_status check_data_sets(const mms_model *model) {
    for (uint32_t i = 0; i < model->config.data_set_count; i++) {
        const tare_mms_data_set *set = &model->config.data_sets[i];
        tare_slice name = tare_text(set->name);
        if (!is_full_name(set->name) || (i && strcmp(set[-1].name, set->name) >= 0) ||
            !tare_mms_has_device(model, tare_slice_split(&name, '/'))) {
            return TARE_ERROR_ARGUMENT;
        }
        for (uint32_t member = 0; member < set->count; member++) {
            mms_node node;
            if (!tare_mms_find(model, tare_text(set->members[member]), &node)) {
                return TARE_ERROR_NOT_FOUND;
            }
        }
    }
    return TARE_OK;
}

static tare_status blame(const mms_model *model, uint32_t index, tare_status status) {
    if (model->config.culprit) {
        *model->config.culprit = index;
    }
    return status;
}

tare_status tare_mms_model_prepare(mms_model *model) {
    const tare_mms_server_config *config = &model->config;
    for (uint32_t i = 0; i < config->count; i++) {
        const tare_mms_variable *each = &config->variables[i];
        if (!is_full_name(each->name) || !tare_mms_is_visible(each->text, 255) ||
            !tare_mms_attribute_is_valid(config->points, &each->attribute)) {
            return blame(model, i, TARE_ERROR_ARGUMENT);
        }
        model->sorted[i] = i;
    }
    sort(model);
    for (uint32_t i = 0; i < config->count; i++) {
        if (i && is_within(sorted_name(model, i), tare_text(sorted_name(model, i - 1)))) {
            return blame(model, model->sorted[i], TARE_ERROR_EXISTS);
        }
        if (!begins_whole_structures(model, i)) {
            return blame(model, i, TARE_ERROR_EXISTS);
        }
    }
    return check_data_sets(model);
}
