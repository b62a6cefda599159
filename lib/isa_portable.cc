// SPDX-License-Identifier: GPL-3.0-or-later
// Any processor: plain loops, which compilers turn into SSE2 or NEON.
#include "loops.h"

namespace relaychart {
namespace {

typedef int16_t Short __attribute__((may_alias));

// With one lane, panels are plain rows.
void multiply(const int32_t* panels, const int32_t*, size_t atoms, size_t words, const int32_t* rows,
              size_t count, float* sums)
{
    for (size_t i = 0; i < atoms; i++)
        for (size_t r = 0; r < count; r += 2) {
            const Short* atom = reinterpret_cast<const Short*>(panels + i * words);
            const Short* plain = reinterpret_cast<const Short*>(rows + r * words);
            const Short* turned = plain + 2 * words;
            float real = 0, imag = 0;
            for (size_t word = 0; word < words; word += STRETCH) {
                const size_t end = words - word < STRETCH ? words : word + STRETCH;
                int32_t re = 0, im = 0;
                for (size_t v = 2 * word; v < 2 * end; v++) {
                    re += atom[v] * plain[v];
                    im += atom[v] * turned[v];
                }
                real += re, imag += im;
            }
            sums[r * atoms + i] = real;
            sums[(r + 1) * atoms + i] = imag;
        }
}

typedef float Floats __attribute__((vector_size(16)));

Floats swap(Floats x) { return Floats{ x[1], x[0], x[3], x[2] }; }

uint32_t reaching(const float* upper, float floor)
{
    uint32_t mask = 0;
    for (size_t lane = 0; lane < PAD; lane++)
        mask |= uint32_t(!(upper[lane] < floor)) << lane;
    return mask;
}

const Precision FINE = { 2, 0, round_vector<int16_t>, multiply };

} // namespace

const Isa PORTABLE = { "portable", 1, nullptr, &FINE, bound, shortlist<reaching>, score<Floats, swap> };

} // namespace relaychart
