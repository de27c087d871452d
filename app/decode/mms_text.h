/* The words that tare read and tare decode have for MMS. */
#ifndef APP_DECODE_MMS_TEXT_H
#define APP_DECODE_MMS_TEXT_H

#include <tare/mms.h>

/* Structures that are deeper are refused. */
enum { MMS_DEEPEST = 16 };

/* The standard's names of the class and the code of an error, or those of a reject. Either may be
 * NULL. */
const char *mms_cause_name(uint8_t pdu, uint32_t cause);
const char *mms_code_name(uint8_t pdu, uint32_t cause, uint32_t code);

/* A bit string as ones and zeros. It lasts until the next call, and has room for a megabyte. */
tare_slice mms_bits_text(const tare_mms_data *data);

#endif
