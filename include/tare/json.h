/** @file
 * JSON (RFC 8259): a writer that places the punctuation, and a reader that gives one token at a
 * time in a single pass. Both nest up to `TARE_JSON_DEPTH`. Their fields are private.
 * @ingroup codec
 */
#ifndef TARE_JSON_H
#define TARE_JSON_H

#include <tare/reader.h>
#include <tare/writer.h>

TARE_BEGIN_DECLARATIONS

#define TARE_JSON_DEPTH 64

/** Failures are recorded in the output: a call out of place gives `TARE_ERROR_STATE`. To stream a
 * long text, send what the output holds between any two calls and empty it. */
typedef struct tare_json_writer {
    /** @privatesection */
    tare_writer *output;
    uint64_t objects;
    uint8_t depth;
    bool follows, has_key;
} tare_json_writer;

static inline tare_json_writer tare_json_writer_of(tare_writer *output) {
    tare_json_writer json = {output, 0, 0, false, false};
    return json;
}

void tare_json_begin_object(tare_json_writer *json);
void tare_json_begin_array(tare_json_writer *json);
/** Ends the innermost object or array. */
void tare_json_end(tare_json_writer *json);

/** Keys and strings are escaped, and bytes that are not UTF-8 become U+FFFD. */
void tare_json_key(tare_json_writer *json, tare_slice key);
void tare_json_string(tare_json_writer *json, tare_slice text);
void tare_json_signed(tare_json_writer *json, int64_t value);
void tare_json_unsigned(tare_json_writer *json, uint64_t value);
/** The shortest text that reads back the same. Infinities and NaN become `null`. */
void tare_json_double(tare_json_writer *json, double value);
void tare_json_float(tare_json_writer *json, float value);
void tare_json_bool(tare_json_writer *json, bool value);
void tare_json_null(tare_json_writer *json);

enum {
    TARE_JSON_OBJECT = 1,
    TARE_JSON_ARRAY,
    TARE_JSON_END, /**< Of the innermost object or array. */
    TARE_JSON_KEY,
    TARE_JSON_STRING,
    TARE_JSON_NUMBER,
    TARE_JSON_TRUE,
    TARE_JSON_FALSE,
    TARE_JSON_NULL
};

typedef struct tare_json_token {
    int type;
    tare_slice text; /**< A view of the input; for keys and strings, what is inside the quotes. */
} tare_json_token;

typedef struct tare_json_reader {
    /** @privatesection */
    tare_slice input;
    size_t offset;
    uint64_t objects;
    tare_status status;
    uint8_t depth, expects;
} tare_json_reader;

/** A leading byte order mark is skipped. */
tare_json_reader tare_json_reader_of(tare_slice input);

/** Gives `TARE_END` after the one top-level value. Failures stick: `TARE_ERROR_SYNTAX`,
 * `TARE_ERROR_TRUNCATED`, `TARE_ERROR_ENCODING`, or `TARE_ERROR_LIMIT` for depth. Only `TARE_END`
 * shows that the whole text is valid. */
TARE_MUST_USE tare_status tare_json_next(tare_json_reader *json, tare_json_token *token);

/** Passes over the rest of what `token` began: a key's value, or an object's or array's content. */
TARE_MUST_USE tare_status tare_json_skip(tare_json_reader *json, const tare_json_token *token);

/** How far the reader has come; after a failure, where the fault is. */
static inline size_t tare_json_offset(const tare_json_reader *json) {
    return json->offset;
}

/** Whether a key or string equals `text` once its escapes are undone. */
bool tare_json_is(const tare_json_token *token, tare_slice text);

/** These fail with `TARE_ERROR_SYNTAX` for a token of another type. The first appends, and fails
 * with `TARE_ERROR_ENCODING` for half a surrogate pair. An integer has no fraction or exponent. */
TARE_MUST_USE tare_status tare_json_to_text(const tare_json_token *token, tare_writer *text);
TARE_MUST_USE tare_status tare_json_to_integer(const tare_json_token *token, int64_t minimum,
                                               int64_t maximum, int64_t *value);
TARE_MUST_USE tare_status tare_json_to_double(const tare_json_token *token, double *value);

TARE_END_DECLARATIONS
#endif
