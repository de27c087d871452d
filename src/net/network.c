#include <string.h>
#include <tare/address.h>
#include <tare/reader.h>

tare_status tare_network_parse(tare_slice text, tare_network *network) {
    tare_reader length = tare_reader_of(text);
    tare_slice host = tare_slice_split(&length.rest, '/');
    if (tare_address_parse(host, 0, &network->address) != TARE_OK) {
        return TARE_ERROR_ADDRESS;
    }
    network->bits = network->address.family == TARE_IPV4 ? 32 : 128;
    if (host.size < text.size) {
        network->bits = (uint8_t)tare_read_decimal(&length, network->bits);
    }
    return tare_reader_finish(&length) == TARE_OK ? TARE_OK : TARE_ERROR_ADDRESS;
}

bool tare_network_has(const tare_network *network, const tare_address *address) {
    const uint8_t *own = network->address.bytes;
    size_t whole = network->bits / 8U, more = network->bits % 8U;
    return network->address.family == address->family && network->bits <= 128 &&
           memcmp(own, address->bytes, whole) == 0 &&
           (!more || (own[whole] ^ address->bytes[whole]) >> (8 - more) == 0);
}
