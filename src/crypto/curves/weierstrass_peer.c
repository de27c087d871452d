/* What only the multiplication of a peer's point needs. */
#include "../hot.h"

#include "weierstrass.h"
#include <string.h>

/* SEC 1 section 3.2.2.1. The order is prime, so every point on the curve is in the group. */
bool tare_weierstrass_decode(tare_weierstrass *work, tare_slice bytes) {
    const tare_field *field = work->field;
    const tare_modulus *prime = work->curve->prime;
    size_t words = prime->words;
    uint32_t *x = work->sum.x, *y = work->sum.y, *left = work->scratch[0],
             *right = work->scratch[1];
    if (bytes.size != 1 + 8 * words || bytes.data[0] != 4) {
        return false;
    }
    tare_words_load_be(x, bytes.data + 1, words);
    tare_words_load_be(y, bytes.data + 1 + 4 * words, words);
    if (!tare_residue_is_reduced(x, prime) || !tare_residue_is_reduced(y, prime)) {
        return false;
    }
    field->multiply(x, x, prime->r_squared);
    field->multiply(y, y, prime->r_squared);
    memcpy(work->sum.z, work->curve->one, 4 * words);
    field->square(left, y);
    field->square(right, x);
    for (int i = 0; i < 3; i++) {
        field->subtract(right, right, work->curve->one);
    }
    field->multiply(right, right, x);
    field->add(right, right, work->curve->b);
    return memcmp(left, right, 4 * words) == 0;
}

/* No point has order two, so this has no special case; a z of zero stays zero. */
void tare_jacobian_double(tare_weierstrass *work) {
    const tare_field *field = work->field;
    uint32_t *x = work->sum.x, *y = work->sum.y, *z = work->sum.z;
    uint32_t *slope = work->scratch[0], *s = work->scratch[1], *t = work->scratch[2],
             *u = work->scratch[3];
    /* slope = 3 (x - z^2) (x + z^2), s = 4 x y^2 and u = 8 y^4. */
    field->add(u, y, y);
    field->square(t, z);
    field->multiply(y, y, u);
    field->add(slope, x, t);
    field->subtract(t, x, t);
    field->multiply(z, z, u);
    field->multiply(slope, slope, t);
    field->add(s, y, y);
    field->multiply(u, y, s);
    field->add(t, slope, slope);
    field->multiply(s, s, x);
    field->add(slope, slope, t);
    field->square(x, slope);
    field->add(t, s, s);
    field->subtract(x, x, t);
    field->subtract(s, s, x);
    field->multiply(y, slope, s);
    field->subtract(y, y, u);
}
