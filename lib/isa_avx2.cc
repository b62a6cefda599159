// SPDX-License-Identifier: GPL-3.0-or-later
// AVX2. Its byte product saturates and needs a second multiply, so 16 bits are as fast as 8.
#include "loops.h"
#include "multiply.h"

#include <immintrin.h>

namespace relaychart {
namespace {

typedef float Floats __attribute__((vector_size(32)));

struct Shorts {
    using Floats = relaychart::Floats;
    typedef int32_t Words __attribute__((vector_size(32), may_alias));
    static constexpr int panels = 2;
    static Words broadcast(int32_t word) { return Words(_mm256_set1_epi32(word)); }
    // Assembly, because with the intrinsics GCC reorders the products and runs out of registers.
    static Words dot(Words sum, Words query, Words atom)
    {
        Words product;
        asm("vpmaddwd %3, %2, %1; vpaddd %1, %0, %0" : "+x"(sum), "=&x"(product) : "x"(query), "x"(atom));
        return sum;
    }
};

Floats swap(Floats x) { return _mm256_permute_ps(x, 0xb1); }

uint32_t reaching(const float* upper, float floor)
{
    const auto half = [&](size_t first) {
        return _mm256_movemask_ps(_mm256_cmp_ps(_mm256_loadu_ps(upper + first), _mm256_set1_ps(floor), _CMP_NLT_UQ));
    };
    return half(0) | half(8) << 8;
}

const Precision FINE = { 2, 0, round_vector<int16_t>, multiply<Shorts> };

} // namespace

const Isa AVX2 = { "avx2", 8, nullptr, &FINE, bound, shortlist<reaching>, score<Floats, swap> };

} // namespace relaychart
