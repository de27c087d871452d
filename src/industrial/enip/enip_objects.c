/* The attributes of the adapter's objects, and the services that get and set them. */
#include "enip_serving.h"

#include "../../core/endian.h"

enum { IDENTITY_NAME = 7, ASSEMBLY_DATA = 3, ASSEMBLY_SIZE = 4, CLASS_REVISION = 1 };

/* The extended device status: no I/O connection is established. */
#define STATUS_NO_IO 0x30

static void write_identity(const tare_enip_identity *identity, uint32_t attribute,
                           tare_writer *reply) {
    const uint32_t numbers[] = {identity->vendor,
                                identity->device_type,
                                identity->product_code,
                                (uint32_t)identity->minor << 8 | identity->major,
                                identity->status ? identity->status : STATUS_NO_IO,
                                identity->serial};
    if (attribute == IDENTITY_NAME) {
        tare_write_prefixed(reply, identity->name, 1);
    } else {
        tare_write_le(reply, numbers[attribute - 1], attribute == 6 ? 4 : 2);
    }
}

void tare_enip_write_identity(const tare_enip_adapter *adapter, tare_writer *reply) {
    for (uint32_t attribute = 1; attribute <= IDENTITY_NAME; attribute++) {
        write_identity(&adapter->config.identity, attribute, reply);
    }
}

/* `first` is NULL unless the object is an assembly. */
static int get(const tare_enip_config *config, const tare_cip_request *request,
               const tare_enip_member *first, uint32_t attribute, tare_writer *reply) {
    if (first && attribute == ASSEMBLY_DATA) {
        return tare_enip_get_assembly(config, first, reply);
    }
    if (first && attribute == ASSEMBLY_SIZE) {
        tare_write_le(reply, (uint32_t)tare_enip_assembly_size(config, first), 2);
    } else if (!request->instance && attribute == CLASS_REVISION) {
        tare_write_le(reply, request->class_id == TARE_CIP_ASSEMBLY ? 2 : 1, 2);
    } else if (request->instance && request->class_id == TARE_CIP_IDENTITY &&
               attribute - 1 < IDENTITY_NAME) {
        write_identity(&config->identity, attribute, reply);
    } else {
        return CIP_NO_ATTRIBUTE;
    }
    return CIP_SUCCESS;
}

static int get_list(const tare_enip_config *config, const tare_cip_request *request,
                    const tare_enip_member *first, tare_writer *reply) {
    tare_reader list = tare_reader_of(request->data);
    uint32_t count = tare_read_le(&list, 2);
    int status = CIP_SUCCESS;
    if (list.status != TARE_OK || list.rest.size / 2 < count) {
        return CIP_TOO_LITTLE;
    }
    tare_write_le(reply, count, 2);
    for (uint8_t *head; count-- && (head = tare_write_space(reply, 4));) {
        uint32_t attribute = tare_read_le(&list, 2);
        int outcome = get(config, request, first, attribute, reply);
        tare_store_le32(head, (uint32_t)outcome << 16 | attribute);
        status = outcome ? CIP_LIST_ERROR : status;
    }
    return status;
}

int tare_enip_serve_object(enip_session *session, const tare_cip_request *request,
                           tare_writer *reply) {
    const tare_enip_config *config = &session->adapter->config;
    unsigned class_id = request->class_id;
    const tare_enip_member *first =
        class_id == TARE_CIP_ASSEMBLY ? tare_enip_find_assembly(config, request->instance) : NULL;
    bool single = class_id == TARE_CIP_IDENTITY || class_id == TARE_CIP_ROUTER ||
                  class_id == TARE_CIP_CONNECTION_MANAGER;
    if (single ? request->instance > 1
               : class_id != TARE_CIP_ASSEMBLY || (request->instance && !first)) {
        return CIP_NO_OBJECT;
    }
    tare_writer nowhere = tare_writer_of(NULL, 0);
    switch (request->service) {
    case TARE_CIP_GET:
        return get(config, request, first, request->attribute, reply);
    case TARE_CIP_GET_LIST:
        return get_list(config, request, first, reply);
    case TARE_CIP_SET:
        return first && request->attribute == ASSEMBLY_DATA
                   ? tare_enip_set_assembly(session, first, request->data)
               : get(config, request, first, request->attribute, &nowhere) ? CIP_NO_ATTRIBUTE
                                                                           : CIP_NOT_SETTABLE;
    case TARE_CIP_GET_ALL:
        if (class_id == TARE_CIP_IDENTITY && request->instance) {
            tare_enip_write_identity(session->adapter, reply);
            return CIP_SUCCESS;
        }
        return CIP_NO_SERVICE;
    default:
        return CIP_NO_SERVICE;
    }
}
