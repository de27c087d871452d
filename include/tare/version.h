/** @file
 * The version of these headers.
 * @ingroup core
 */
#ifndef TARE_VERSION_H
#define TARE_VERSION_H

#include <tare/status.h>

#define TARE_VERSION "0.1.0"
/** For `#if`: a million times the major number, a thousand times the minor one, and the patch. */
#define TARE_VERSION_NUMBER 1000

#endif
