/** @file
 * The messages and data of MMS (ISO 9506), as IEC 61850-8-1 uses them. Every view points into the
 * input.
 * @ingroup industrial/iec61850
 */
#ifndef TARE_MMS_H
#define TARE_MMS_H

#include <tare/value.h>

TARE_BEGIN_DECLARATIONS

/** The most bytes of a logical device's name, and of a name within one. */
#define TARE_MMS_NAME_LIMIT 64

/** The session layer's messages (X.225). */
enum {
    TARE_MMS_TRANSFER = 1,
    TARE_MMS_FINISH = 9,
    TARE_MMS_DISCONNECT = 10,
    TARE_MMS_REFUSE = 12,
    TARE_MMS_CONNECT = 13,
    TARE_MMS_ACCEPT = 14,
    TARE_MMS_ABORT = 25
};

/** The PDUs, by their tags' numbers. */
enum {
    TARE_MMS_REQUEST,
    TARE_MMS_RESPONSE,
    TARE_MMS_ERROR,
    TARE_MMS_UNCONFIRMED,
    TARE_MMS_REJECT,
    TARE_MMS_CANCEL,
    TARE_MMS_CANCELLED,
    TARE_MMS_CANCEL_ERROR,
    TARE_MMS_INITIATE,
    TARE_MMS_INITIATED,
    TARE_MMS_INITIATE_ERROR,
    TARE_MMS_CONCLUDE,
    TARE_MMS_CONCLUDED,
    TARE_MMS_CONCLUDE_ERROR,
    TARE_MMS_NO_PDU = 255
};

enum {
    TARE_MMS_STATUS = 0,
    TARE_MMS_GET_NAME_LIST = 1,
    TARE_MMS_IDENTIFY = 2,
    TARE_MMS_READ = 4,
    TARE_MMS_WRITE = 5,
    TARE_MMS_GET_TYPE = 6,    /**< GetVariableAccessAttributes */
    TARE_MMS_GET_MEMBERS = 12 /**< GetNamedVariableListAttributes */
};

/** All the layers above the transport. What a message does not have is zero. */
typedef struct tare_mms_message {
    uint8_t session;
    uint8_t versions; /**< The session's, as bits. */
    uint8_t pdu;
    bool has_invoke;
    bool modified;    /**< A request has modifiers. */
    uint32_t context; /**< The presentation context of the outermost data. */
    uint32_t result;  /**< ACSE's answer to a connection; zero accepts. */
    uint32_t invoke;
    /** The service's number; for an error its class, and for a reject the kind of fault. */
    uint32_t service;
    uint32_t code;                                      /**< Of an error or a reject. */
    tare_slice session_selector, presentation_selector; /**< The called, or the responding. */
    tare_slice contexts;                                /**< The list that a connection proposes. */
    tare_slice application; /**< The object identifier of ACSE's context. */
    tare_slice body;        /**< The content of the service, or else of the PDU. */
} tare_mms_message;

/** Reads the joined data of DTs. Fails with `TARE_ERROR_PROTOCOL` for the layers below MMS, and
 * with `TARE_ERROR_SYNTAX` for the PDU, after setting the fields that came before the fault. */
TARE_MUST_USE tare_status tare_mms_parse(tare_slice bytes, tare_mms_message *message);

/** One value in BER, of a definite length or not. */
typedef struct tare_mms_element {
    uint8_t tag;     /**< The first byte, with the class and whether it is constructed. */
    uint32_t number; /**< The tag's. */
    tare_slice content;
} tare_mms_element;

/** One that is cut or malformed fails `reader`, as it does in the calls below. */
tare_mms_element tare_mms_read_element(tare_reader *reader);

/** A cursor on the next element's content if it has this first byte, or else one that has failed.
 * Only a malformed element fails `reader`, so this also reads what is optional. */
tare_reader tare_mms_enter(tare_reader *reader, unsigned tag);

/** An ObjectName. `*device` is empty unless it is specific to a domain. */
tare_slice tare_mms_read_name(tare_reader *reader, tare_slice *device);

/** The types of data, by their tags' numbers. */
enum {
    TARE_MMS_FAILURE = 0, /**< In place of data: a DataAccessError. */
    TARE_MMS_ARRAY = 1,
    TARE_MMS_STRUCTURE = 2,
    TARE_MMS_BOOLEAN = 3,
    TARE_MMS_BITS = 4,
    TARE_MMS_INTEGER = 5,
    TARE_MMS_UNSIGNED = 6,
    TARE_MMS_FLOAT = 7,
    TARE_MMS_OCTETS = 9,
    TARE_MMS_VISIBLE = 10,
    TARE_MMS_BINARY_TIME = 12,
    TARE_MMS_UNICODE = 16,
    TARE_MMS_UTC_TIME = 17
};

typedef struct tare_mms_data {
    uint32_t type;
    uint32_t bits;    /**< How many a bit string has, from the top of its first byte. */
    tare_value value; /**< Of a boolean, number, text or failure; otherwise its type is zero. */
    int64_t time;     /**< Microseconds since 1970; for a time of day, since midnight. */
    tare_slice bytes; /**< The content. Read the members of an array or structure from it. */
} tare_mms_data;

/** A text is as it came, and may not be UTF-8. Other types than those above have only `bytes`. */
void tare_mms_read_data(tare_reader *reader, tare_mms_data *data);

/** The standard's name of a DataAccessError, such as "object-non-existent". Never NULL. */
const char *tare_mms_failure_text(int64_t failure);

/** What an attribute of a data model, or a member of a GOOSE message, shows. */
enum {
    TARE_MMS_VALUE,    /**< A point's value, read-only. */
    TARE_MMS_POSITION, /**< As a double point: a bool as off or on, or a number from 0 to 3. */
    TARE_MMS_QUALITY,
    TARE_MMS_TIME,
    TARE_MMS_SETTING,    /**< A point's value, which takes writes if the point does. */
    TARE_MMS_POINT_NAME, /**< As `dU` has it. */
    TARE_MMS_LABEL,      /**< A constant text, in ASCII. */
    TARE_MMS_ENUMERATED, /**< A constant from 0 to 127, given in place of the point. */
    /* The parameters of a control, which follow its setting and must all be written with it. They
     * are not kept, and a control that is a test is refused. */
    TARE_MMS_OR_CAT,
    TARE_MMS_OR_IDENT,
    TARE_MMS_CTL_NUM,
    TARE_MMS_CTL_TIME,
    TARE_MMS_TEST,
    TARE_MMS_CHECK
};

/** In place of a point: a quality that is always good, or a time that is not known. */
#define TARE_MMS_NO_POINT UINT32_MAX

typedef struct tare_mms_attribute {
    uint32_t point;
    uint8_t kind;
    /** The `TARE_TYPE_` that a number is sent as; by default the point's. One beyond it is sent as
     * the nearest, and a quality with the same type then says invalid and overflow. */
    uint8_t type;
} tare_mms_attribute;

TARE_END_DECLARATIONS
#endif
