/** @file
 * XML 1.0: a writer that escapes, and a reader with namespaces that takes its input in pieces.
 * Their fields are private.
 * @ingroup codec
 */
#ifndef TARE_XML_H
#define TARE_XML_H

#include <tare/writer.h>

TARE_BEGIN_DECLARATIONS

#define TARE_XML_DECLARATION "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"

/** Appends `text`, escaped to suit both content and an attribute in double quotes. What XML cannot
 * hold, such as control characters and bytes that are not UTF-8, becomes U+FFFD. */
void tare_write_xml_text(tare_writer *writer, tare_slice text);

/** Failures are recorded in the output: a call out of place gives `TARE_ERROR_STATE`. To stream a
 * long text, send what the output holds between any two calls and empty it. */
typedef struct tare_xml_writer {
    /** @privatesection */
    tare_writer *output;
    uint32_t depth;
    bool in_tag;
} tare_xml_writer;

static inline tare_xml_writer tare_xml_writer_of(tare_writer *output) {
    tare_xml_writer xml = {output, 0, false};
    return xml;
}

/** Names are written as they are, so they must not come from outside unchecked. */
void tare_xml_begin(tare_xml_writer *xml, tare_slice name);
/** Straight after `tare_xml_begin`, or another attribute. */
void tare_xml_attribute(tare_xml_writer *xml, tare_slice name, tare_slice value);
void tare_xml_text(tare_xml_writer *xml, tare_slice text);
/** The output, ready for content that needs no escaping, such as a number. */
tare_writer *tare_xml_content(tare_xml_writer *xml);
/** `name` is that of the innermost open element. */
void tare_xml_end(tare_xml_writer *xml, tare_slice name);

enum { TARE_XML_BEGIN = 1, TARE_XML_END, TARE_XML_TEXT };

/** Its views are UTF-8 with references undone, and last until the next call on the reader. */
typedef struct tare_xml_token {
    int type;
    uint32_t depth;         /**< The root element, and text straight inside it, are at 1. */
    tare_slice space, name; /**< An element's namespace, which may be empty, and local name. */
    tare_slice text;        /**< A piece of text. A run of it may come in any number of pieces. */
    /** @privatesection */
    tare_slice attributes;
} tare_xml_token;

/** In one start tag, declarations of namespaces included. Each is compared with every other. */
#define TARE_XML_ATTRIBUTE_LIMIT 64

typedef struct tare_xml_reader {
    /** @privatesection */
    tare_writer stack;
    tare_status status;
    uint32_t depth, character, reference;
    uint16_t element, mark, text;
    uint8_t state, resume, matched, quote;
    uint8_t encoding, held, owed;
    bool after_return, had_root, ending;
} tare_xml_reader;

/** `memory` holds the start tags of the open elements, attributes included, and bounds the depth.
 * At most 65,535 bytes of it are used. */
tare_xml_reader tare_xml_reader_of(tare_span memory);

/** Takes bytes off `*input`, split anywhere, up to the next token, or gives `TARE_AGAIN` once it is
 * empty. The input is UTF-8, or UTF-16 with a byte order mark. Comments and processing instructions
 * are passed over. Failures stick: `TARE_ERROR_SYNTAX`, `TARE_ERROR_ENCODING`, `TARE_ERROR_LIMIT`
 * for memory or attributes, and `TARE_ERROR_UNSUPPORTED` for a document type, so no entity is ever
 * defined. */
TARE_MUST_USE tare_status tare_xml_next(tare_xml_reader *xml, tare_slice *input,
                                        tare_xml_token *token);

/** At the end of the input: `TARE_OK` if it was a whole document, or else `TARE_ERROR_TRUNCATED` or
 * the earlier failure. */
TARE_MUST_USE tare_status tare_xml_finish(const tare_xml_reader *xml);

/** Takes the next attribute off a `TARE_XML_BEGIN` token, as `space`, `name` and `text`. Returns
 * false after the last. Declarations of namespaces are left out. */
bool tare_xml_next_attribute(const tare_xml_reader *xml, tare_xml_token *element,
                             tare_xml_token *attribute);

TARE_END_DECLARATIONS
#endif
