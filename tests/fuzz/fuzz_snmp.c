/* Whatever comes, a reply is one well-formed value within the size limit, and nothing stays open.
 * The input is a byte of options, then datagrams after their lengths: requests to the agent, or
 * answers to an inform. */
#include "fuzzing.h"

#include "snmp_site.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    tare_reader input = tare_reader_of(tare_slice_of(data, size));
    uint8_t options = tare_read_u8(&input);
    tare_snmp_notifier_config config = {.host = TARE_TEXT("10.0.0.2"),
                                        .community = options & 2 ? NULL : "c",
                                        .user = options & 2 ? &site_user : NULL,
                                        .informs = true};
    tare_snmp_notifier *notifier;
    site_start();
    require(tare_snmp_notifier_start(site.agent, &config, &site.memory, &notifier) == TARE_OK);
    if (options & 1) {
        require(tare_snmp_notify(notifier, site.tables[0].prefix, NULL, 0, NULL) == TARE_OK);
        require(site_await(1).size);
    }
    for (size_t i = 0; input.rest.size && i < 8; i++) {
        site.last.data = tare_slice_first(tare_read_prefixed(&input, 2), 2000);
        site.last.peer = options & 1 ? site.last.peer : tare_sim_address(0, 161);
        require(tare_endpoint_send(site.manager, &site.last) == TARE_OK);
        tare_reader reply = tare_reader_of(site_await(200));
        if (reply.rest.size) {
            require(reply.rest.size <= 1472);
            tare_der_read(&reply, TARE_DER_SEQUENCE);
            require(tare_reader_finish(&reply) == TARE_OK);
        }
    }
    tare_snmp_notifier_stop(notifier);
    tare_snmp_stop(site.agent);
    require(tare_sim_open_count(site.sim, 0) == 0);
    return 0;
}
