/** @file
 * Endless replies from a producer, in constant memory and over any HTTP version: MJPEG, WAV, or
 * frames of another type end to end.
 *
 * Each viewer asks for a frame only when it has taken the last, and then gets the newest. So a slow
 * viewer skips frames, never gets part of one, and delays nobody.
 * @ingroup web/live
 */
#ifndef TARE_MEDIA_H
#define TARE_MEDIA_H

#include <tare/http.h>

TARE_BEGIN_DECLARATIONS

enum {
    TARE_MEDIA_JOIN = 1, /**< A failure refuses the viewer, as an HTTP handler's does. */
    /** Let go of this viewer's last frame, choose its next, and set `*size` to its bytes. */
    TARE_MEDIA_FRAME,
    /** Copy one or more of its bytes from `offset` to `space`, and set `*size` to their number. */
    TARE_MEDIA_READ,
    TARE_MEDIA_LEAVE /**< Follows each join that succeeded. */
};

typedef struct tare_media_event {
    int type;
    const tare_http_event *http;
    tare_task *task; /**< After `TARE_AGAIN`, wake it to be asked again. */
    void *state;     /**< The viewer's own `state_size` bytes, zero at first. */
    /** With an `interval_us`, the intervals since the route last had no viewer. Without,
     * the frames that this viewer has had. */
    uint64_t frame;
    size_t offset;
    tare_span space; /**< Never reaches past the frame's end. */
    size_t *size;
} tare_media_event;

/** `TARE_END` in place of a frame ends the reply. A failure cuts it off. */
typedef tare_status tare_media_producer(const tare_media_event *event, void *user);

/** A route's `user`. Zero means the default. */
typedef struct tare_media {
    tare_media_producer *producer;
    void *user;
    /** Each viewer holds an exchange, so leave the server some. Set `limit` (default 4); others get
     * 503. The handler keeps the counts. */
    tare_usage viewers;
    uint32_t state_size; /**< This, and about 200 bytes, come from the exchange's memory. */
    /** From one frame to the next. Default: the producer sets the pace, with `TARE_AGAIN`. */
    uint32_t interval_us;
    /** How many frames a viewer may be behind before it skips. Sound needs some. Default none. */
    uint32_t backlog;
    const char *type;     /**< For `tare_media_frames`. */
    uint32_t sample_rate; /**< These three are for `tare_media_wav`. Default 16,000. */
    uint8_t channels;     /**< Default 1. */
    uint8_t sample_size;  /**< In bytes. Default 2. */
    /** @privatesection */
    tare_time started;
} tare_media;

/** Handlers for a GET route. A frame is one JPEG picture, sent as `multipart/x-mixed-replace`. */
tare_status tare_media_mjpeg(const tare_http_event *event, void *media);

/** A frame is whole little-endian PCM samples for all channels. */
tare_status tare_media_wav(const tare_http_event *event, void *media);

/** Frames are sent as they are. */
tare_status tare_media_frames(const tare_http_event *event, void *media);

TARE_END_DECLARATIONS
#endif
