/* The data model: a tree that the names of its leaves make. */
#ifndef TARE_MMS_MODEL_H
#define TARE_MMS_MODEL_H

#include "mms_attribute.h"
#include <tare/mms_server.h>

/* The DataAccessErrors, and one more for none. */
enum {
    MMS_HARDWARE_FAULT = 1,
    MMS_UNAVAILABLE,
    MMS_DENIED,
    MMS_TYPE_INCONSISTENT = 7,
    MMS_UNSUPPORTED = 9,
    MMS_NON_EXISTENT,
    MMS_VALUE_INVALID,
    MMS_SUCCESS
};

typedef struct mms_model {
    tare_mms_server_config config;
    uint32_t *sorted; /* The variables by name. */
} mms_model;

/* A leaf or a structure: its variables, and the size of the name that they share. */
typedef struct mms_node {
    const tare_mms_variable *first, *end;
    size_t name_size;
} mms_node;

/* A device, a slash and a name. */
typedef struct mms_key {
    uint8_t bytes[2 * TARE_MMS_NAME_LIMIT + 1];
} mms_key;

/* Names that are too long give a key that nothing has. */
tare_slice tare_mms_key(mms_key *key, tare_slice device, tare_slice name);

/* Checks the configuration and fills `sorted`. */
TARE_MUST_USE tare_status tare_mms_model_prepare(mms_model *model);

/* By a full name. */
bool tare_mms_find(const mms_model *model, tare_slice name, mms_node *node);
const tare_mms_data_set *tare_mms_find_data_set(const mms_model *model, tare_slice name);
bool tare_mms_has_device(const mms_model *model, tare_slice device);

/* Writes the names of a class that follow `after`, in order, for as long as they leave `spare`
 * bytes. Returns whether more follow. */
bool tare_mms_list(const mms_model *model, tare_writer *writer, size_t spare, uint32_t category,
                   tare_slice device, tare_slice after);

void tare_mms_write_values(const mms_model *model, tare_writer *writer, const mms_node *node);
void tare_mms_write_type(const mms_model *model, tare_writer *writer, const mms_node *node);

/* Matches the next data with the node, which must have one setting and otherwise only the
 * parameters of a control. Gives a DataAccessError. */
int tare_mms_match(const mms_model *model, tare_reader *data, const mms_node *node, uint32_t *point,
                   tare_value *value);

#endif
