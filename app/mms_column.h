/* The IEC 61850 data model that the column "mms" of the points file makes. */
#ifndef APP_MMS_COLUMN_H
#define APP_MMS_COLUMN_H

#include "service.h"
#include <tare/mms_server.h>

/* A data object under one functional constraint, such as Plant/GGIO1$ST$Ind1. */
typedef struct mms_object {
    char *name;
    char *data_set; /* Its full name, or NULL. */
    const struct mms_leaf *leaves;
    uint32_t point;
    uint8_t type;
    bool is_own;  /* The program adds it, unless a point has the name. */
    bool is_main; /* It has the point's value. */
} mms_object;

/* Zero is its start. */
typedef struct mms_column {
    mms_object *objects;
    size_t count, capacity;
    tare_mms_variable *variables;
    uint32_t variable_count, data_set_count;
    tare_mms_data_set *data_sets;
    const char **members;
} mms_column;

/* Letters, digits and underscores, up to the limit. */
bool mms_is_name(tare_slice name);

/* Returns the exit status. Free it either way. */
int mms_column_read(mms_column *self, gateway *all, const char *device);
void mms_column_free(mms_column *self);

#endif
