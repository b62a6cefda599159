// SPDX-License-Identifier: GPL-3.0-or-later
// AVX-512 with VNNI: one instruction multiplies and adds 64 pairs of bytes, or 32 of 16-bit values.
#include "loops.h"
#include "multiply.h"

#include <immintrin.h>

namespace relaychart {
namespace {

typedef float Floats __attribute__((vector_size(64)));

struct Registers {
    using Floats = relaychart::Floats;
    typedef int32_t Words __attribute__((vector_size(64), may_alias));
    static constexpr int panels = 4;
    static Words broadcast(int32_t word) { return Words(_mm512_set1_epi32(word)); }
};

// Assembly, because with the intrinsics GCC copies or spills every accumulator at each step.
struct Bytes : Registers {
    static Words dot(Words sum, Words query, Words atom)
    {
        asm("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(query), "v"(atom));
        return sum;
    }
};

struct Shorts : Registers {
    static Words dot(Words sum, Words query, Words atom)
    {
        asm("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(query), "v"(atom));
        return sum;
    }
};

Floats swap(Floats x) { return _mm512_shuffle_ps(x, x, 0xb1); }

uint32_t reaching(const float* upper, float floor)
{
    return _mm512_cmp_ps_mask(_mm512_loadu_ps(upper), _mm512_set1_ps(floor), _CMP_NLT_UQ);
}

const Precision COARSE = { 4, 128, round_vector<int8_t>, multiply<Bytes> };
const Precision FINE = { 2, 0, round_vector<int16_t>, multiply<Shorts> };

} // namespace

const Isa AVX512 = { "avx512", 16, &COARSE, &FINE, bound, shortlist<reaching>, score<Floats, swap> };

} // namespace relaychart
