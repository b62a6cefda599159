// SPDX-License-Identifier: GPL-3.0-or-later
// The float loops, written once and compiled by each isa_*.cc for its own instructions.
//
// Everything here has internal linkage and uses no library template. Otherwise the linker could hand
// one file's AVX-512 copy of a function to a processor without it.
#pragma once

#include "isa.h"

namespace relaychart {
namespace {

constexpr float INFINITE = __builtin_inff();

template <typename Integer>
Rounding round_vector(const float* __restrict x, size_t size, int32_t offset, void* plain_out, void* turned_out)
{
    // As integers, magnitudes order like floats, and NaN and infinity come last.
    int32_t bits = 0;
    for (size_t i = 0; i < size; i++) {
        int32_t word;
        __builtin_memcpy(&word, x + i, 4);
        word &= 0x7fffffff;
        bits = word > bits ? word : bits;
    }
    float peak;
    __builtin_memcpy(&peak, &bits, 4);
    if (bits == 0 || bits >= 0x7f800000)
        return { bits ? __builtin_nanf("") : 0.f, 0, 0 };

    const float unit = 1 / (peak > 1e-33f ? peak : 1e-33f);
    float levels = sizeof(Integer) == 1 ? 127 : 32767;
    // A norm below sqrt(2^31) keeps a stretch's dot product within 32 bits. Bytes always stay below it.
    for (size_t first = 0; sizeof(Integer) == 2 && first < size; first += 2 * STRETCH) {
        const size_t end = size - first < 2 * STRETCH ? size : first + 2 * STRETCH;
        float energy = 0;
#pragma omp simd reduction(+ : energy)
        for (size_t i = first; i < end; i++)
            energy += (x[i] * unit) * (x[i] * unit);
        const float allowed = 46000 / __builtin_sqrtf(energy);
        levels = allowed < levels ? allowed : levels;
    }

    const float scale = levels * unit;
    Integer* __restrict plain = static_cast<Integer*>(plain_out);
    float kept = 0, lost = 0;
#pragma omp simd reduction(+ : kept, lost)
    for (size_t i = 0; i < size; i++) {
        const float exact = x[i] * scale;
        const int32_t whole = int32_t(exact + __builtin_copysignf(0.5f, exact));
        kept += float(whole) * float(whole);
        lost += (exact - whole) * (exact - whole);
        plain[i] = Integer(whole + offset);
    }
    Integer* __restrict turned = static_cast<Integer*>(turned_out);
    for (size_t i = 0; i < size; i += 2) {
        turned[i] = plain[i + 1];
        turned[i + 1] = Integer(2 * offset - plain[i]);
    }
    // The small terms cover the rounding of these sums, and a residue too small to square.
    return { 1 / scale, __builtin_sqrtf(kept) * 1.01f, __builtin_sqrtf(lost) * 1.01f + 1e-6f };
}

float bound(const float* real, const float* imag, AtomScales scales, size_t atoms, Rounding query,
            size_t k, float* __restrict upper, float* __restrict best)
{
    // Atoms fall into interleaved groups. The k-th best of the groups' best lower bounds is a floor
    // for the k-th best score, and needs no sort of all the atoms.
    const size_t wanted = (2 * k + PAD - 1) / PAD * PAD, groups = wanted < atoms ? wanted : atoms;
    const float whole_norm = query.norm + query.residue;
    const float loose = query.residue + 2e-5f * whole_norm; // covers float32's own rounding
    for (size_t g = 0; g < groups; g++)
        best[g] = 0;
    for (size_t first = 0, group = 0; first < atoms; first += PAD) {
#pragma omp simd
        for (size_t lane = 0; lane < PAD; lane++) {
            const size_t i = first + lane;
            const float re = real[i], im = imag[i];
            const float estimate = __builtin_sqrtf(re * re + im * im) * scales.step[i];
            const float slack = scales.residue[i] * whole_norm + scales.norm[i] * loose;
            const float lower = estimate - slack, held = best[group + lane];
            upper[i] = estimate + slack;
            best[group + lane] = lower > held && lower < INFINITE ? lower : held;
        }
        group = group + PAD < groups ? group + PAD : 0;
    }
    if (groups > 256) // ranking below is quadratic, and with so large a k it would save little
        return 0;
    float floor = 0;
    for (size_t first = 0; first < groups; first += PAD) {
        int32_t reached[PAD] = {};
        for (size_t g = 0; g < groups; g++) {
#pragma omp simd
            for (size_t lane = 0; lane < PAD; lane++)
                reached[lane] += best[g] >= best[first + lane];
        }
#pragma omp simd reduction(max : floor)
        for (size_t lane = 0; lane < PAD; lane++) {
            const float held = best[first + lane], value = reached[lane] >= int32_t(k) ? held : 0.f;
            floor = value > floor ? value : floor;
        }
    }
    return floor;
}

// `Reaching(upper, floor)` gives one bit for each of PAD bounds that isn't below the floor.
template <uint32_t (*Reaching)(const float*, float)>
size_t shortlist(const float* upper, size_t atoms, float floor, uint32_t* listed)
{
    size_t count = 0;
    for (size_t first = 0; first < atoms; first += PAD)
        for (uint32_t mask = Reaching(upper + first, floor); mask; mask &= mask - 1)
            listed[count++] = first + __builtin_ctz(mask);
    return count;
}

// `Swap` exchanges the real and imaginary parts of a vector of floats.
template <typename Floats, Floats (*Swap)(Floats)>
float score(const float* atom, const float* query, size_t size)
{
    constexpr size_t lanes = sizeof(Floats) / 4, unroll = 4, stretch = 4096;
    double re = 0, im = 0;
    size_t i = 0;
    // Long vectors are summed in stretches, so that rounding doesn't grow with the length.
    while (i + lanes <= size) {
        const size_t end = size - i < stretch ? size : i + stretch;
        Floats same[unroll] = {}, crossed[unroll] = {};
        const auto add = [&](size_t u) {
            Floats a, q;
            __builtin_memcpy(&a, atom + i, sizeof a);
            __builtin_memcpy(&q, query + i, sizeof q);
            same[u] += a * q;
            crossed[u] += a * Swap(q);
            i += lanes;
        };
        while (i + unroll * lanes <= end)
            add(0), add(1), add(2), add(3);
        while (i + lanes <= end)
            add(0);
        Floats real = (same[0] + same[1]) + (same[2] + same[3]);
        Floats imag = (crossed[0] + crossed[1]) + (crossed[2] + crossed[3]);
        real += Swap(real);
        imag -= Swap(imag);
        float re_part = 0, im_part = 0;
        for (size_t lane = 0; lane < lanes; lane += 2)
            re_part += real[lane], im_part += imag[lane];
        re += re_part, im += im_part;
    }
    for (; i < size; i += 2) {
        re += double(atom[i]) * query[i] + double(atom[i + 1]) * query[i + 1];
        im += double(atom[i]) * query[i + 1] - double(atom[i + 1]) * query[i];
    }
    return float(__builtin_sqrt(re * re + im * im));
}

} // namespace
} // namespace relaychart
