#include "mms_column.h"

#include "services/service_points.h"
#include "url_options.h"
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COLUMN "mms"
/* A device, a slash, a name, and room to see that one is too long. */
enum { NAME_SIZE = 4 * TARE_MMS_NAME_LIMIT, MOST_LEAVES = 7, MOST_OBJECTS = 10 };

/* Lists of them end with a NULL name. */
typedef struct mms_leaf {
    const char *name;
    uint8_t kind;
    uint8_t number;
    const char *text;
} mms_leaf;

#define LEAF(name, kind) \
    { name, TARE_MMS_##kind, 0, NULL }
#define QUALIFIED LEAF("$q", QUALITY), LEAF("$t", TIME)
#define PARAMETERS                                                                          \
    LEAF("$Oper$origin$orCat", OR_CAT), LEAF("$Oper$origin$orIdent", OR_IDENT),             \
        LEAF("$Oper$ctlNum", CTL_NUM), LEAF("$Oper$T", CTL_TIME), LEAF("$Oper$Test", TEST), \
        LEAF("$Oper$Check", CHECK)

/* The common data classes of IEC 61850-7-3, as far as a point fills them. */
static const mms_leaf status[] = {LEAF("$stVal", VALUE), QUALIFIED, {0}};
static const mms_leaf position[] = {LEAF("$stVal", POSITION), QUALIFIED, {0}};
static const mms_leaf measured[] = {LEAF("$mag$f", VALUE), QUALIFIED, {0}};
static const mms_leaf phasor[] = {LEAF("$cVal$mag$f", VALUE), QUALIFIED, {0}};
static const mms_leaf analogue_output[] = {LEAF("$mxVal$f", VALUE), QUALIFIED, {0}};
static const mms_leaf plain_setting[] = {LEAF("$setVal", SETTING), {0}};
static const mms_leaf analogue_setting[] = {LEAF("$setMag$f", SETTING), {0}};
static const mms_leaf control[] = {LEAF("$Oper$ctlVal", SETTING), PARAMETERS, {0}};
static const mms_leaf analogue_control[] = {LEAF("$Oper$ctlVal$f", SETTING), PARAMETERS, {0}};
static const mms_leaf description[] = {LEAF("$dU", POINT_NAME), {0}};
static const mms_leaf direct[] = {{"$ctlModel", TARE_MMS_ENUMERATED, 1, NULL}, {0}};
static const mms_leaf status_only[] = {LEAF("$ctlModel", ENUMERATED), {0}};
/* One is both "on" and "ok". */
static const mms_leaf running[] = {{"$stVal", TARE_MMS_ENUMERATED, 1, NULL}, QUALIFIED, {0}};
static const mms_leaf name_plate[] = {{"$vendor", TARE_MMS_LABEL, 0, "Tare"},
                                      {"$swRev", TARE_MMS_LABEL, 0, TARE_VERSION},
                                      {"$configRev", TARE_MMS_LABEL, 0, "1"},
                                      {0}};

enum { STATUS, POSITION, MEASURED, PHASOR, SETTING };

/* Where a cell puts its point. */
typedef struct placing {
    tare_slice device, node, path, data_set;
    uint8_t form;
} placing;

bool mms_is_name(tare_slice name) {
    for (size_t i = 0; i < name.size; i++) {
        if (!isalnum(name.data[i]) && name.data[i] != '_') {
            return false;
        }
    }
    return name.size && name.size <= TARE_MMS_NAME_LIMIT;
}

static void take_option(url_option *given, void *user) {
    static const char *const forms[] = {"status", "position", "measured", "complex", "setting"};
    placing *place = user;
    if (url_option_is(given, "as")) {
        place->form =
            url_option_word(given, forms, 5, "status, position, measured, complex or setting");
    } else if (mms_is_name(given->value) && given->value.size <= 32) {
        place->data_set = given->value;
    } else {
        given->wanted = "a name of up to 32 letters, digits and underscores";
    }
}

static const char *read_cell(const char *cell, uint8_t type, placing *place) {
    tare_slice query = tare_text(cell);
    tare_slice path = tare_slice_trim(tare_slice_split(&query, '?'));
    bool good = path.size && path.size < NAME_SIZE / 2 && path.data[path.size - 1] != '.';
    if (tare_slice_find(path, '/') < path.size) {
        place->device = tare_slice_split(&path, '/');
    }
    place->node = tare_slice_split(&path, '.');
    place->path = path;
    for (int depth = 0; good && (path.size || !depth); depth++) {
        good = mms_is_name(tare_slice_split(&path, '.')) && depth < 4;
    }
    if (!good || !mms_is_name(place->device) || !mms_is_name(place->node)) {
        return "is not a data object such as GGIO1.Ind1 or Meter/MMXU1.PhV.phsA, in letters, "
               "digits and underscores";
    }
    const char *fault = url_options_read(query, "as,set", take_option, place);
    return fault ? fault
           : type == TARE_TYPE_TEXT && place->form != STATUS && place->form != SETTING
               ? "is for a number, and the point is a text"
               : NULL;
}

static bool add(mms_column *self, const placing *place, const char *constraint, mms_object object) {
    char name[NAME_SIZE];
    snprintf(name, sizeof name, "%.*s/%.*s$%s$%.*s", (int)place->device.size, place->device.data,
             (int)place->node.size, place->node.data, constraint, (int)place->path.size,
             place->path.data);
    for (char *dot = name; (dot = strchr(dot, '.'));) {
        *dot = '$';
    }
    object.name = strdup(name);
    bool listed = object.is_main && place->data_set.size;
    if (listed) {
        snprintf(name, sizeof name, "%.*s/LLN0$%.*s", (int)place->device.size, place->device.data,
                 (int)place->data_set.size, place->data_set.data);
        object.data_set = strdup(name);
    }
    self->objects[self->count++] = object;
    return object.name && (object.data_set || !listed);
}

static bool add_point(mms_column *self, const placing *place, uint32_t point,
                      const tare_point_definition *definition) {
    uint8_t form = place->form, own = definition->type;
    bool is_float = own == TARE_TYPE_F32 || own == TARE_TYPE_F64;
    bool analogue = form == MEASURED || form == PHASOR || (form == SETTING && is_float);
    bool controlled =
        definition->writable && own != TARE_TYPE_TEXT &&
        (form == POSITION ? own == TARE_TYPE_BOOL : form == STATUS || form == MEASURED);
    const mms_leaf *const leaves[] = {status, position, controlled ? analogue_output : measured,
                                      phasor, analogue ? analogue_setting : plain_setting};
    uint8_t type = analogue ? TARE_TYPE_F32
                   : own == TARE_TYPE_BOOL || own == TARE_TYPE_U32 || own == TARE_TYPE_TEXT
                       ? 0
                       : TARE_TYPE_I32;
    mms_object object = {.leaves = leaves[form], .point = point, .type = type, .is_main = true};
    return add(self, place,
               form == SETTING ? "SP"
               : analogue      ? "MX"
                               : "ST",
               object) &&
           add(self, place, "DC", (mms_object){.leaves = description, .point = point}) &&
           (!controlled ||
            (add(self, place, "CF", (mms_object){.leaves = direct, .point = point}) &&
             add(self, place, "CO",
                 (mms_object){.leaves = analogue ? analogue_control : control,
                              .point = point,
                              .type = type})));
}

/* What masters look for in every logical node, and in every logical device. */
static bool add_own(mms_column *self, const placing *place, uint32_t point) {
    static const struct {
        const char *node, *constraint, *name;
        const mms_leaf *leaves;
    } rows[] = {{NULL, "ST", "Beh", running},       {"LLN0", "ST", "Beh", running},
                {"LLN0", "ST", "Health", running},  {"LLN0", "ST", "Mod", running},
                {"LLN0", "CF", "Mod", status_only}, {"LLN0", "DC", "NamPlt", name_plate}};
    bool good = true;
    for (size_t i = 0; good && i < sizeof rows / sizeof *rows; i++) {
        placing own = {.device = place->device,
                       .node = rows[i].node ? tare_text(rows[i].node) : place->node,
                       .path = tare_text(rows[i].name)};
        good = add(self, &own, rows[i].constraint,
                   (mms_object){.leaves = rows[i].leaves, .point = point, .is_own = true});
    }
    return good;
}

static bool make_room(mms_column *self) {
    if (self->count + MOST_OBJECTS > self->capacity) {
        size_t capacity = 2 * self->capacity + MOST_OBJECTS;
        mms_object *more = realloc(self->objects, capacity * sizeof *more);
        if (!more) {
            return false;
        }
        self->objects = more;
        self->capacity = capacity;
    }
    return true;
}

static int lack_memory(void) {
    return complain(EXIT_FAILED, "not enough memory for the IEC 61850 data model");
}

/* With no column, a point is in GGIO1, and is numbered by its place in the file. */
static int read_objects(mms_column *self, gateway *all, const char *device) {
    static const char *const usual[][2] = {
        {"Ind", "SPCSO"}, {"IntIn", "ISCSO"}, {"AnIn", "AnOut"}, {"Txt", "Txt"}};
    uint32_t count;
    const tare_point_definition *points = gateway_point_definitions(all, &count);
    bool chosen = gateway_points_have(all, COLUMN);
    placing last = {0};
    for (uint32_t point = 0; point < count; point++) {
        uint8_t type = points[point].type;
        int sort = (type > TARE_TYPE_BOOL) + (type > TARE_TYPE_I32) + (type > TARE_TYPE_F64);
        char numbered[32];
        const char *cell = gateway_point_cell(all, point, COLUMN);
        placing place = {.device = tare_text(device),
                         .node = TARE_TEXT("GGIO1"),
                         .form = sort == 2                             ? MEASURED
                                 : sort == 3 && points[point].writable ? SETTING
                                                                       : STATUS};
        snprintf(numbered, sizeof numbered, "%s%u", usual[sort][points[point].writable], point + 1);
        place.path = tare_text(numbered);
        if (chosen && !*cell) {
            continue;
        }
        const char *fault = chosen ? read_cell(cell, type, &place) : NULL;
        if (fault) {
            return gateway_point_fault(all, point, COLUMN, "%s", fault);
        }
        bool known =
            tare_slice_equal(place.device, last.device) && tare_slice_equal(place.node, last.node);
        if (!make_room(self) || !add_point(self, &place, point, &points[point]) ||
            !(known || add_own(self, &place, point))) {
            return lack_memory();
        }
        last = place;
    }
    return self->count ? EXIT_DONE
                       : gateway_refuse(all, "mms.port", "needs a point with a cell in column mms");
}

static int by_point(const void *a, const void *b) {
    const mms_object *first = a, *second = b;
    return (first->point > second->point) - (first->point < second->point);
}

static int by_name(const void *a, const void *b) {
    const mms_object *first = a, *second = b;
    int order = strcmp(first->name, second->name);
    order = order ? order : first->is_own - second->is_own;
    return order ? order : by_point(a, b);
}

static int by_data_set(const void *a, const void *b) {
    const char *first = ((const mms_object *)a)->data_set;
    const char *second = ((const mms_object *)b)->data_set;
    int order = strcmp(first ? first : "", second ? second : "");
    return order ? order : by_point(a, b);
}

static int add_leaves(mms_column *self, gateway *all, const mms_object *object) {
    for (const mms_leaf *leaf = object->leaves; leaf->name; leaf++) {
        char name[NAME_SIZE];
        snprintf(name, sizeof name, "%s%s", object->name, leaf->name);
        if (strcspn(name, "/") + 1 + TARE_MMS_NAME_LIMIT < strlen(name)) {
            return gateway_point_fault(all, object->point, COLUMN,
                                       "makes %s, with more than %d characters after the slash",
                                       name, TARE_MMS_NAME_LIMIT);
        }
        uint32_t point = leaf->kind == TARE_MMS_ENUMERATED ? leaf->number
                         : object->is_own                  ? TARE_MMS_NO_POINT
                                                           : object->point;
        tare_mms_variable *variable = &self->variables[self->variable_count++];
        *variable =
            (tare_mms_variable){strdup(name), {point, leaf->kind, object->type}, leaf->text};
        if (!variable->name) {
            return lack_memory();
        }
    }
    return EXIT_DONE;
}

/* In the order of their names, the members of every structure are adjacent. */
static int make_variables(mms_column *self, gateway *all) {
    const mms_object *last = NULL;
    int exit_status = EXIT_DONE;
    qsort(self->objects, self->count, sizeof *self->objects, by_name);
    for (size_t i = 0; i < self->count && !exit_status; i++) {
        const mms_object *object = &self->objects[i];
        size_t size = last ? strlen(last->name) : 0;
        bool clashes = last && !strncmp(object->name, last->name, size) &&
                       (!object->name[size] || object->name[size] == '$');
        if (clashes && !object->is_own) {
            return gateway_point_fault(all, object->point, COLUMN, "is, or is within, %s, which %s",
                                       last->name,
                                       last->is_own ? "the program adds" : "another point has");
        }
        if (!clashes) {
            exit_status = add_leaves(self, all, last = object);
        }
    }
    return exit_status;
}

static void make_data_sets(mms_column *self) {
    tare_mms_data_set *set = NULL;
    qsort(self->objects, self->count, sizeof *self->objects, by_data_set);
    for (size_t i = 0; i < self->count; i++) {
        const char *name = self->objects[i].data_set;
        self->members[i] = self->objects[i].name;
        if (name && (!set || strcmp(set->name, name) != 0)) {
            set = &self->data_sets[self->data_set_count++];
            *set = (tare_mms_data_set){name, &self->members[i], 0};
        }
        if (name) {
            set->count++;
        }
    }
}

int mms_column_read(mms_column *self, gateway *all, const char *device) {
    int exit_status = read_objects(self, all, device);
    if (exit_status || !self->count) {
        return exit_status;
    }
    self->variables = calloc(self->count * MOST_LEAVES, sizeof *self->variables);
    self->data_sets = calloc(self->count, sizeof *self->data_sets);
    self->members = calloc(self->count, sizeof *self->members);
    if (!self->variables || !self->data_sets || !self->members) {
        return lack_memory();
    }
    exit_status = make_variables(self, all);
    make_data_sets(self);
    qsort(self->objects, self->count, sizeof *self->objects, by_point);
    return exit_status;
}

void mms_column_free(mms_column *self) {
    for (size_t i = 0; i < self->count; i++) {
        free(self->objects[i].name);
        free(self->objects[i].data_set);
    }
    for (uint32_t i = 0; i < self->variable_count; i++) {
        free((void *)(uintptr_t)self->variables[i].name);
    }
    free(self->objects);
    free(self->variables);
    free(self->data_sets);
    free(self->members);
}
