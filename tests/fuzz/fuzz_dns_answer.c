/* Any message, read as the reply to "a": an alias is a well-formed name, and limits hold. */
#include "fuzzing.h"

#include "../../src/net/dns_question.h"
#include <tare/reader.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    for (unsigned way = 0; way < 4; way++) {
        tare_dns_question question = {TARE_TEXT("\1a\0"), 7, way & 1 ? TARE_DNS_AAAA : TARE_DNS_A};
        tare_dns_answer answer = {.lifetime = UINT32_MAX};
        tare_dns_verdict verdict =
            tare_dns_read_answer(tare_slice_of(data, size), way & 2, &question, &answer);
        size_t count = way & 1 ? answer.found.ipv6_count : answer.found.ipv4_count;
        require(count <= TARE_LOOKUP_ADDRESSES);
        require(verdict != TARE_DNS_FOUND || (count && answer.lifetime <= INT32_MAX));
        if (verdict == TARE_DNS_ALIAS) {
            tare_reader name = tare_reader_of(tare_slice_of(answer.name, answer.name_size));
            while (tare_read_prefixed(&name, 1).size) {
            }
            require(tare_reader_finish(&name) == TARE_OK &&
                    answer.aliases <= TARE_DNS_MOST_ALIASES);
        }
    }
    return 0;
}
