/* Who-Is and Who-Has, and the reading and writing of properties. */
#include "bacnet_device.h"

#include "../../points/value_fit.h"

enum { I_AM = 0, I_HAVE = 1, WHO_HAS = 7, WHO_IS = 8 };
enum { SUBSCRIBE = 5, READ = 12, READ_MULTIPLE = 14, WRITE = 15 };
enum { ALL = 8, OPTIONAL = 80, RELIABILITY = 103, REQUIRED = 105 };
enum {
    INVALID_TAG = 4,
    MISSING_PARAMETER,
    PARAMETER_RANGE,
    TOO_MANY_ARGUMENTS,
    UNKNOWN_SERVICE = 9
};

#define SEGMENTED 0x08
#define NO_SEGMENTATION 4

/* Takes the range of devices that a search may begin with. */
static bool is_addressed(const tare_bacnet_device *device, tare_reader *request) {
    if (!bacnet_next_is(request, BACNET_CONTEXT(0))) {
        return true;
    }
    uint32_t low = tare_bacnet_read_number(request, BACNET_CONTEXT(0));
    return tare_bacnet_read_number(request, BACNET_CONTEXT(1)) >= device->config.instance &&
           low <= device->config.instance;
}

static uint32_t find_sought(const tare_bacnet_device *device, tare_reader *request) {
    if (bacnet_next_is(request, BACNET_CONTEXT(2))) {
        return tare_bacnet_find(device, tare_bacnet_read_number(request, BACNET_CONTEXT(2)));
    }
    tare_slice name = tare_slice_after(tare_bacnet_read_content(request, BACNET_CONTEXT(3)), 1);
    for (uint32_t object = 0; object <= device->config.count; object++) {
        if (tare_slice_equal(name, tare_text(tare_bacnet_name(device, object)))) {
            return object;
        }
    }
    return UINT32_MAX;
}

/* The answer goes to the asker alone. */
static void answer_search(tare_bacnet_device *device, tare_reader *request) {
    unsigned service = tare_read_u8(request);
    if ((service != WHO_IS && service != WHO_HAS) || !is_addressed(device, request)) {
        return;
    }
    uint32_t object = service == WHO_HAS ? find_sought(device, request) : 0;
    device->counters.malformed += tare_reader_finish(request) != TARE_OK;
    if (tare_reader_finish(request) != TARE_OK || object == UINT32_MAX) {
        return;
    }
    tare_writer reply = tare_bacnet_begin(device, BACNET_APDU_LIMIT);
    tare_write_u8(&reply, BACNET_UNCONFIRMED);
    tare_write_u8(&reply, service == WHO_IS ? I_AM : I_HAVE);
    tare_bacnet_write_word(&reply, BACNET_IDENTIFIER,
                           tare_bacnet_identify(device, device->config.count));
    if (service == WHO_IS) {
        tare_bacnet_write_number(&reply, BACNET_UNSIGNED, BACNET_APDU_LIMIT);
        tare_bacnet_write_number(&reply, BACNET_ENUMERATED, 3);
        tare_bacnet_write_number(&reply, BACNET_UNSIGNED, device->config.vendor);
    } else {
        tare_bacnet_write_word(&reply, BACNET_IDENTIFIER, tare_bacnet_identify(device, object));
        tare_bacnet_write_text(&reply, tare_bacnet_name(device, object));
    }
    tare_bacnet_send(device, &device->asker, &reply);
}

/* A property and an optional index, under two tags in a row. */
typedef struct reference {
    uint32_t property, index;
} reference;

static reference read_reference(tare_reader *request, unsigned tag) {
    reference found = {tare_bacnet_read_number(request, BACNET_CONTEXT(tag)), BACNET_WHOLE};
    if (bacnet_next_is(request, BACNET_CONTEXT(tag + 1))) {
        found.index = tare_bacnet_read_number(request, BACNET_CONTEXT(tag + 1));
        found.index -= found.index == BACNET_WHOLE;
    }
    return found;
}

static void write_reference(tare_writer *reply, unsigned tag, reference named) {
    tare_bacnet_write_number(reply, BACNET_CONTEXT(tag), named.property);
    if (named.index != BACNET_WHOLE) {
        tare_bacnet_write_number(reply, BACNET_CONTEXT(tag + 1), named.index);
    }
}

static void write_error(tare_writer *reply, unsigned error) {
    tare_bacnet_write_number(reply, BACNET_ENUMERATED, error >> 8);
    tare_bacnet_write_number(reply, BACNET_ENUMERATED, error & 0xff);
}

/* Repeats the identifier, with the device's own in place of "any". */
static uint32_t echo_object(const tare_bacnet_device *device, tare_reader *request,
                            tare_writer *reply) {
    uint32_t identifier = tare_bacnet_read_number(request, BACNET_CONTEXT(0));
    uint32_t object = tare_bacnet_find(device, identifier);
    tare_bacnet_write_word(reply, BACNET_CONTEXT(0),
                           object == UINT32_MAX ? identifier
                                                : tare_bacnet_identify(device, object));
    return object;
}

static unsigned read_one(const tare_bacnet_device *device, tare_reader *request,
                         tare_writer *reply) {
    uint32_t object = echo_object(device, request, reply);
    reference named = read_reference(request, 1);
    write_reference(reply, 1, named);
    tare_write_u8(reply, BACNET_OPEN(3));
    unsigned error = tare_bacnet_write_property(device, reply, object, named.property, named.index);
    tare_write_u8(reply, BACNET_CLOSE(3));
    return error;
}

static void write_result(const tare_bacnet_device *device, tare_writer *reply, uint32_t object,
                         reference named) {
    write_reference(reply, 2, named);
    uint8_t *bracket = tare_write_space(reply, 1);
    if (bracket) {
        unsigned error =
            tare_bacnet_write_property(device, reply, object, named.property, named.index);
        if (error) {
            write_error(reply, error);
        }
        *bracket = error ? BACNET_OPEN(5) : BACNET_OPEN(4);
        tare_write_u8(reply, error ? BACNET_CLOSE(5) : BACNET_CLOSE(4));
    }
}

static void write_results(const tare_bacnet_device *device, tare_writer *reply, uint32_t object,
                          reference named) {
    uint32_t wanted = named.property;
    if (object == UINT32_MAX || (wanted != ALL && wanted != OPTIONAL && wanted != REQUIRED)) {
        write_result(device, reply, object, named);
        return;
    }
    /* The fourth is the property list, which is sent only by name. */
    for (size_t rank = 0; (named.property = tare_bacnet_property_at(device, object, rank));
         rank++) {
        if (rank != 3 &&
            (wanted == ALL || (wanted == OPTIONAL) == (named.property == RELIABILITY))) {
            write_result(device, reply, object, (reference){named.property, BACNET_WHOLE});
        }
    }
}

static void read_many(const tare_bacnet_device *device, tare_reader *request, tare_writer *reply) {
    do {
        uint32_t object = echo_object(device, request, reply);
        tare_bacnet_expect(request, BACNET_OPEN(1));
        tare_write_u8(reply, BACNET_OPEN(1));
        do {
            write_results(device, reply, object, read_reference(request, 0));
        } while (bacnet_next_is(request, BACNET_CONTEXT(0)));
        tare_bacnet_expect(request, BACNET_CLOSE(1));
        tare_write_u8(reply, BACNET_CLOSE(1));
    } while (request->rest.size);
}

static tare_value value_of(const tare_bacnet_object *object, uint32_t word) {
    return tare_value_of_bits(word, bacnet_is_analog(object) ? TARE_TYPE_F32 : TARE_TYPE_BOOL);
}

/* Puts the value, or with Null nothing, into a copy of the priority array. */
static unsigned propose(tare_bacnet_device *device, uint32_t object, tare_slice content,
                        uint32_t place) {
    const tare_bacnet_object *mapped = &device->config.objects[object];
    bacnet_priorities *proposed = &device->proposed;
    tare_reader given = tare_reader_of(content);
    bool analog = bacnet_is_analog(mapped);
    if (!proposed->used) {
        /* A value that could not be written back would make the last release fail for ever. */
        tare_sample before;
        tare_points_get(device->config.points, mapped->point, &before);
        proposed->fallback = tare_value_bits(before.value);
        proposed->has_fallback =
            before.has_value &&
            tare_points_check(device->config.points, mapped->point, &before.value) == TARE_OK;
    }
    proposed->used &= (uint16_t) ~(1U << place);
    if (content.size == 1 && content.data[0] == BACNET_NULL) {
        return 0;
    }
    uint32_t word = tare_bacnet_read_number(&given, analog ? BACNET_REAL : BACNET_ENUMERATED);
    if (tare_reader_finish(&given) != TARE_OK || (analog && content.size != 5)) {
        return BACNET_INVALID_TYPE;
    }
    tare_value value = value_of(mapped, word);
    proposed->used |= (uint16_t)(1U << place);
    proposed->words[place] = word;
    return (analog || word <= 1) &&
                   tare_points_check(device->config.points, mapped->point, &value) == TARE_OK
               ? 0
               : BACNET_OUT_OF_RANGE;
}

/* The array changes only once the point has taken the value that wins. */
static unsigned command(tare_bacnet_device *device, uint32_t object, tare_slice content,
                        uint32_t place) {
    const tare_bacnet_object *mapped = &device->config.objects[object];
    bacnet_priorities *commands = tare_bacnet_priorities(device, object);
    const bacnet_priorities *proposed = &device->proposed;
    if (!commands || !tare_points_definition(device->config.points, mapped->point)->writable) {
        return BACNET_WRITE_DENIED;
    }
    device->proposed = *commands;
    unsigned error = propose(device, object, content, place);
    if (error) {
        return error;
    }
    uint32_t winner = 0;
    while (winner < 16 && !(proposed->used >> winner & 1)) {
        winner++;
    }
    tare_status status = TARE_OK;
    if (winner >= place && ((commands->used | proposed->used) >> place & 1) &&
        (proposed->used || proposed->has_fallback)) {
        tare_value value = proposed->used ? value_of(mapped, proposed->words[winner])
                                          : tare_bacnet_fallback(device, object, proposed);
        status = tare_points_write(device->config.points, &device->write, mapped->point, value,
                                   &device->task);
    }
    if (status == TARE_OK) {
        *commands = *proposed;
    }
    device->written = status == TARE_AGAIN ? commands : NULL;
    return status > TARE_AGAIN ? BACNET_OPERATIONAL_PROBLEM : 0;
}

static unsigned write_one(tare_bacnet_device *device, tare_reader *request) {
    uint32_t object = tare_bacnet_find(device, tare_bacnet_read_number(request, BACNET_CONTEXT(0)));
    reference named = read_reference(request, 1);
    tare_slice content = tare_bacnet_read_enclosed(request, 3);
    uint32_t priority =
        request->rest.size ? tare_bacnet_read_number(request, BACNET_CONTEXT(4)) : 16;
    tare_writer nowhere = tare_writer_of(NULL, 0);
    tare_reader_fail(request, priority - 1 < 16 ? TARE_OK : TARE_ERROR_RANGE);
    unsigned error =
        tare_bacnet_write_property(device, &nowhere, object, named.property, named.index);
    if (error || tare_reader_finish(request) != TARE_OK) {
        return error;
    }
    return named.property == BACNET_PRESENT_VALUE ? command(device, object, content, priority - 1)
                                                  : BACNET_WRITE_DENIED;
}

/* `last` is the service, or the reason for a reject or an abort. */
static void send_short(tare_bacnet_device *device, unsigned type, unsigned last, unsigned error) {
    tare_writer reply = tare_bacnet_begin(device, BACNET_APDU_LIMIT);
    tare_write_be(&reply,
                  (error ? BACNET_ERROR : type) << 16 | (unsigned)device->asked_invoke << 8 | last,
                  3);
    if (error) {
        write_error(&reply, error);
    }
    tare_bacnet_send(device, &device->asker, &reply);
}

void tare_bacnet_finish_write(tare_bacnet_device *device) {
    tare_status status = device->written ? tare_point_command_result(&device->write) : TARE_AGAIN;
    if (status == TARE_OK) {
        *device->written = device->proposed;
    }
    if (status != TARE_AGAIN) {
        device->written = NULL;
        send_short(device, BACNET_SIMPLE_ACK, WRITE,
                   status == TARE_OK ? 0 : BACNET_OPERATIONAL_PROBLEM);
    }
}

static unsigned reason_for(const tare_reader *request) {
    switch (request->status) {
    case TARE_OK:
        return TOO_MANY_ARGUMENTS;
    case TARE_ERROR_TRUNCATED:
        return MISSING_PARAMETER;
    case TARE_ERROR_RANGE:
        return PARAMETER_RANGE;
    case TARE_ERROR_UNSUPPORTED:
        return UNKNOWN_SERVICE;
    default:
        return INVALID_TAG;
    }
}

static void answer_confirmed(tare_bacnet_device *device, tare_reader *request, size_t limit) {
    unsigned service = tare_read_u8(request);
    unsigned error = 0;
    tare_writer reply = tare_bacnet_begin(device, limit);
    tare_write_be(&reply, BACNET_COMPLEX_ACK << 16 | (unsigned)device->asked_invoke << 8 | service,
                  3);
    switch (service) {
    case READ:
        error = read_one(device, request, &reply);
        break;
    case READ_MULTIPLE:
        read_many(device, request, &reply);
        break;
    case WRITE:
        error = write_one(device, request);
        break;
    case SUBSCRIBE:
        error = tare_bacnet_subscribe(device, request);
        break;
    default:
        tare_reader_fail(request, TARE_ERROR_UNSUPPORTED);
    }
    if (tare_reader_finish(request) != TARE_OK) {
        device->counters.malformed += request->status != TARE_ERROR_UNSUPPORTED;
        send_short(device, BACNET_REJECT, reason_for(request), 0);
    } else if (error || service == SUBSCRIBE || (service == WRITE && !device->written)) {
        send_short(device, BACNET_SIMPLE_ACK, service, error);
    } else if (reply.status != TARE_OK) {
        send_short(device, BACNET_ABORT | 1, NO_SEGMENTATION, 0);
    } else if (service != WRITE) {
        tare_bacnet_send(device, &device->asker, &reply);
    }
}

void tare_bacnet_serve(tare_bacnet_device *device, tare_slice apdu) {
    static const uint16_t limits[16] = {50, 128, 206, 480, 1024, BACNET_APDU_LIMIT};
    tare_reader request = tare_reader_of(apdu);
    unsigned first = tare_read_u8(&request);
    if ((first & 0xf0) == BACNET_UNCONFIRMED) {
        answer_search(device, &request);
        return;
    }
    uint8_t second = tare_read_u8(&request);
    device->asked_invoke = tare_read_u8(&request);
    if (request.status != TARE_OK) {
        device->counters.malformed++;
    } else if (first >= BACNET_SIMPLE_ACK) {
        tare_bacnet_take_answer(device, second);
    } else if (first & SEGMENTED) {
        send_short(device, BACNET_ABORT | 1, NO_SEGMENTATION, 0);
    } else {
        device->counters.requests++;
        answer_confirmed(device, &request, TARE_DEFAULT(limits[second & 15], limits[0]));
    }
}
