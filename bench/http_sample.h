/* The request that Tare and its peers parse: 217 bytes, 6 headers. */
#ifndef BENCH_HTTP_SAMPLE_H
#define BENCH_HTTP_SAMPLE_H

#define HTTP_SAMPLE                                   \
    "GET /api/points/tank.level?unit=1 HTTP/1.1\r\n"  \
    "Host: 192.168.1.50\r\n"                          \
    "User-Agent: Mozilla/5.0 (X11; Linux x86_64)\r\n" \
    "Accept: application/json\r\n"                    \
    "Accept-Language: en-US,en;q=0.9\r\n"             \
    "Accept-Encoding: gzip\r\n"                       \
    "Connection: keep-alive\r\n"                      \
    "\r\n"
_Static_assert(sizeof HTTP_SAMPLE - 1 == 217, "the sample has its stated size");

#endif
