#include "mms_text.h"

#include "decoder.h"

const char *mms_cause_name(uint8_t pdu, uint32_t cause) {
    static const char *const classes[] = {"vmd-state",       "application-reference",
                                          "definition",      "resource",
                                          "service",         "service-preempt",
                                          "time-resolution", "access",
                                          "initiate",        "conclude",
                                          "cancel",          "file",
                                          "others"};
    static const char *const rejected[] = {NULL,
                                           "confirmed-request",
                                           "confirmed-response",
                                           "confirmed-error",
                                           "unconfirmed",
                                           "pdu",
                                           "cancel-request",
                                           "cancel-response",
                                           "cancel-error",
                                           "conclude-request",
                                           "conclude-response",
                                           "conclude-error"};
    return pdu == TARE_MMS_REJECT ? NAME_IN(rejected, cause) : NAME_IN(classes, cause);
}

const char *mms_code_name(uint8_t pdu, uint32_t cause, uint32_t code) {
    static const struct {
        bool rejects;
        uint8_t cause;
        const char *names[7];
    } rows[] = {{false,
                 2,
                 {"other", "object-undefined", "invalid-address", "type-unsupported",
                  "type-inconsistent", "object-exists", "object-attribute-inconsistent"}},
                {false,
                 3,
                 {"other", "memory-unavailable", "processor-resource-unavailable",
                  "mass-storage-unavailable", "capability-unavailable", "capability-unknown"}},
                {false,
                 4,
                 {"other", "primitives-out-of-sequence", "object-state-conflict", "pdu-size",
                  "continuation-invalid", "object-constraint-conflict"}},
                {false,
                 7,
                 {"other", "object-access-unsupported", "object-non-existent",
                  "object-access-denied", "object-invalidated"}},
                {true,
                 1,
                 {"other", "unrecognized-service", "unrecognized-modifier", "invalid-invokeID",
                  "invalid-argument", "invalid-modifier", "max-serv-outstanding-exceeded"}},
                {true, 5, {"unknown-pdu-type", "invalid-pdu", "illegal-acse-mapping"}}};
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        if (rows[i].rejects == (pdu == TARE_MMS_REJECT) && rows[i].cause == cause) {
            return NAME_IN(rows[i].names, code);
        }
    }
    return NULL;
}

tare_slice mms_bits_text(const tare_mms_data *data) {
    static char text[8 << 20];
    size_t size = data->bits < sizeof text ? data->bits : sizeof text;
    for (size_t i = 0; i < size; i++) {
        text[i] = data->bytes.data[i / 8] << i % 8 & 0x80 ? '1' : '0';
    }
    return tare_slice_of(text, size);
}
