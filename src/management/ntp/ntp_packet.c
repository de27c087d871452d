#include "ntp_packet.h"

#define START_OF_2020 1577836800U
/* 2^-20 s: the loop counts microseconds. */
#define PRECISION 0xec

TARE_INLINE_FOR_SPEED void store_time(uint8_t *at, int64_t microseconds) {
    /* The product is a few seconds short of the quotient at most, until the year 2500. That spares
     * a small core a 64-bit division. */
    uint64_t time = (uint64_t)microseconds;
    uint32_t seconds = (uint32_t)((uint64_t)(uint32_t)(time >> 22) * 2251799813U >> 29);
    uint32_t rest = (uint32_t)time - seconds * 1000000U;
    seconds += rest / 1000000U;
    rest %= 1000000U;
    tare_store_be32(at, seconds + NTP_EPOCH);
    tare_store_be32(at + 4, (uint32_t)((uint64_t)rest * 2251799814U >> 19));
}

void tare_ntp_store_time(uint8_t *at, int64_t microseconds) {
    store_time(at, microseconds);
}

uint32_t tare_ntp_seconds(int64_t microseconds) {
    uint8_t stamp[8];
    tare_ntp_store_time(stamp, microseconds);
    return tare_load_be32(stamp) - NTP_EPOCH;
}

int64_t tare_ntp_load_time(const uint8_t *at) {
    uint32_t since_2020 = tare_load_be32(at) - NTP_EPOCH - START_OF_2020;
    uint64_t fraction = ((uint64_t)tare_load_be32(at + 4) * 1000000U + 0x80000000U) >> 32;
    return ((int64_t)since_2020 + START_OF_2020) * 1000000 + (int64_t)fraction;
}

tare_status tare_ntp_respond(const tare_ntp_quality *quality, tare_slice request, int64_t received,
                             int64_t now, tare_writer *reply) {
    if (request.size < TARE_NTP_PACKET_SIZE) {
        return TARE_ERROR_TRUNCATED;
    }
    unsigned version = request.data[0] & NTP_VERSION;
    if ((request.data[0] & NTP_MODE) != NTP_CLIENT || version == 0 || version > 4 << 3) {
        return TARE_ERROR_SYNTAX;
    }
    uint8_t *at = tare_write_space(reply, TARE_NTP_PACKET_SIZE);
    if (!at) {
        return reply->status;
    }
    at[0] = (uint8_t)((quality->stratum ? quality->leap * 64U : NTP_ALARM) | version | NTP_SERVER);
    at[NTP_STRATUM] = quality->stratum;
    at[NTP_POLL] = request.data[NTP_POLL];
    at[NTP_PRECISION] = PRECISION;
    tare_store_be32(at + NTP_DELAY, quality->delay);
    tare_store_be32(at + NTP_DISPERSION, quality->dispersion);
    tare_store_be32(at + NTP_ID, quality->reference_id);
    tare_store_be32(at + NTP_SET, quality->stratum ? quality->set_at + NTP_EPOCH : 0);
    tare_store_be32(at + NTP_SET + 4, 0);
    tare_store_be64(at + NTP_ORIGIN, tare_load_be64(request.data + NTP_SENT));
    store_time(at + NTP_RECEIVED, received);
    store_time(at + NTP_SENT, now);
    return TARE_OK;
}
