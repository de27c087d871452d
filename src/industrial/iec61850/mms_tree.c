/* The three walks over a node: for its values, its type, and the data that is written to it. Each
 * dollar sign in a leaf's name, after the node's own, stands for a structure around the leaf. */
#include "mms_model.h"

#define STRUCTURE (MMS_CONSTRUCTED + TARE_MMS_STRUCTURE)

/* From one leaf to the next. */
typedef struct step {
    size_t closes, opens;
    const char *rest; /* From the dollar sign of the innermost structure that stays open. */
} step;

static size_t depth_of(const char *name) {
    size_t count = 0;
    for (; *name; name++) {
        count += *name == '$';
    }
    return count;
}

static step step_to(const mms_node *node, const tare_mms_variable *leaf) {
    const char *name = leaf->name + node->name_size;
    if (leaf == node->first) {
        return (step){0, depth_of(name), name};
    }
    const char *before = leaf[-1].name + node->name_size;
    size_t shared = 0;
    for (size_t i = 0; name[i] == before[i]; i++) {
        shared = name[i] == '$' ? i : shared;
    }
    return (step){depth_of(before + shared + 1), depth_of(name + shared + 1), name + shared};
}

static mms_shape shape_of(const mms_model *model, const tare_mms_attribute *attribute) {
    return tare_mms_shape(attribute,
                          mms_has_point(attribute)
                              ? tare_points_definition(model->config.points, attribute->point)
                              : NULL);
}

static void write_leaf(const mms_model *model, tare_writer *writer, const tare_mms_variable *leaf) {
    const tare_mms_attribute *attribute = &leaf->attribute;
    const tare_points *points = model->config.points;
    if (attribute->kind <= TARE_MMS_SETTING) {
        tare_sample sample = {.quality = TARE_QUALITY_GOOD, .has_value = true};
        if (mms_has_point(attribute)) {
            tare_points_get(points, attribute->point, &sample);
        }
        tare_mms_write_sample(writer, attribute, &sample);
        return;
    }
    unsigned tag = MMS_PRIMITIVE + shape_of(model, attribute).type;
    switch (attribute->kind) {
    case TARE_MMS_POINT_NAME:
        tare_der_write(writer, tag,
                       tare_text(tare_points_definition(points, attribute->point)->name));
        break;
    case TARE_MMS_LABEL:
    case TARE_MMS_OR_IDENT:
        tare_der_write(writer, tag, tare_text(leaf->text));
        break;
    case TARE_MMS_CTL_TIME:
        tare_mms_write_time(writer, tag, 0, 0);
        break;
    case TARE_MMS_CHECK:
        tare_der_write(writer, tag, TARE_TEXT("\6\0"));
        break;
    default:
        tare_ber_write_integer(writer, tag,
                               attribute->kind == TARE_MMS_ENUMERATED ? attribute->point : 0);
        break;
    }
}

static void close_marks(tare_writer *writer, const size_t *marks, size_t *depth, size_t count) {
    for (; count && *depth; count--) {
        tare_der_close(writer, marks[--*depth]);
    }
}

void tare_mms_write_values(const mms_model *model, tare_writer *writer, const mms_node *node) {
    size_t marks[TARE_MMS_DEPTH_LIMIT], depth = 0;
    for (const tare_mms_variable *leaf = node->first; leaf < node->end && writer->status == TARE_OK;
         leaf++) {
        step next = step_to(node, leaf);
        close_marks(writer, marks, &depth, next.closes);
        for (; next.opens; next.opens--) {
            marks[depth++] = tare_der_open(writer, STRUCTURE);
        }
        write_leaf(model, writer, leaf);
    }
    close_marks(writer, marks, &depth, depth);
}

static void write_shape(tare_writer *writer, mms_shape shape) {
    if (shape.type == TARE_MMS_FLOAT) {
        tare_der_write(writer, MMS_CONSTRUCTED + TARE_MMS_FLOAT,
                       shape.size == 32 ? TARE_TEXT("\2\1\x20\2\1\x08")
                                        : TARE_TEXT("\2\1\x40\2\1\x0b"));
    } else if (shape.size) {
        tare_ber_write_integer(writer, MMS_PRIMITIVE + shape.type, shape.size);
    } else {
        tare_der_write(writer, MMS_PRIMITIVE + shape.type, TARE_TEXT(""));
    }
}

/* A structure takes two marks, and so does its present component. */
void tare_mms_write_type(const mms_model *model, tare_writer *writer, const mms_node *node) {
    size_t marks[4 * TARE_MMS_DEPTH_LIMIT], depth = 0;
    for (const tare_mms_variable *leaf = node->first; leaf < node->end && writer->status == TARE_OK;
         leaf++) {
        step next = step_to(node, leaf);
        tare_slice parts = tare_slice_after(tare_text(next.rest), 1);
        close_marks(writer, marks, &depth, 4 * next.closes + 2);
        for (bool opens = leaf == node->first; parts.size; opens = true) {
            if (opens) {
                marks[depth++] = tare_der_open(writer, STRUCTURE);
                marks[depth++] = tare_der_open(writer, MMS_CONSTRUCTED + 1);
            }
            marks[depth++] = tare_der_open(writer, TARE_DER_SEQUENCE);
            tare_der_write(writer, MMS_PRIMITIVE, tare_slice_split(&parts, '$'));
            marks[depth++] = tare_der_open(writer, MMS_CONSTRUCTED + 1);
        }
        write_shape(writer, shape_of(model, &leaf->attribute));
    }
    close_marks(writer, marks, &depth, depth);
}

static int match_leaf(const mms_model *model, tare_reader *data, const tare_mms_attribute *leaf,
                      uint32_t *point, tare_value *value) {
    tare_mms_data given;
    uint8_t type = shape_of(model, leaf).type;
    bool sets = leaf->kind == TARE_MMS_SETTING;
    if (sets ? *point != TARE_MMS_NO_POINT : leaf->kind < TARE_MMS_OR_CAT) {
        return MMS_DENIED;
    }
    tare_mms_read_data(data, &given);
    if (data->status != TARE_OK ||
        (given.type != type && !(type == TARE_MMS_UNICODE && given.type == TARE_MMS_VISIBLE))) {
        return MMS_TYPE_INCONSISTENT;
    }
    if (sets) {
        *point = leaf->point;
        *value = given.value;
    }
    return leaf->kind == TARE_MMS_TEST && given.value.as.integer ? MMS_DENIED : MMS_SUCCESS;
}

int tare_mms_match(const mms_model *model, tare_reader *data, const mms_node *node, uint32_t *point,
                   tare_value *value) {
    tare_reader levels[TARE_MMS_DEPTH_LIMIT + 1] = {*data};
    size_t depth = 0;
    tare_mms_read_element(data);
    *point = TARE_MMS_NO_POINT;
    /* A control's value without its parameters would get round its mark as a test. */
    if (node->end < model->config.variables + model->config.count &&
        node->end->attribute.kind >= TARE_MMS_OR_CAT) {
        return MMS_DENIED;
    }
    for (const tare_mms_variable *leaf = node->first; leaf < node->end; leaf++) {
        step next = step_to(node, leaf);
        for (; next.closes && depth; next.closes--) {
            if (levels[depth--].rest.size) {
                return MMS_TYPE_INCONSISTENT;
            }
        }
        for (; next.opens; next.opens--, depth++) {
            levels[depth + 1] = tare_mms_enter(&levels[depth], STRUCTURE);
        }
        int result = match_leaf(model, &levels[depth], &leaf->attribute, point, value);
        if (result != MMS_SUCCESS) {
            return result;
        }
    }
    while (depth) {
        if (levels[depth--].rest.size) {
            return MMS_TYPE_INCONSISTENT;
        }
    }
    return *point == TARE_MMS_NO_POINT ? MMS_DENIED : MMS_SUCCESS;
}
