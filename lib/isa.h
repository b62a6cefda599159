// SPDX-License-Identifier: GPL-3.0-or-later
// What each instruction set provides. Vectors are interleaved (real, imaginary) floats.
#pragma once

#include <cstddef>
#include <cstdint>

namespace relaychart {

// Atom counts and rounded vectors are padded to a multiple of this many atoms or 32-bit words.
constexpr size_t PAD = 16;
// Words that one 32-bit sum covers. Longer vectors are summed in stretches, which also fit the L2 cache.
constexpr size_t STRETCH = 1024;

// A vector x as integers: x = step * (integers + residue).
struct Rounding {
    float step;    // 0 for a zero vector, NaN for one that isn't finite
    float norm;    // of the integers
    float residue; // norm of what rounding lost
};

// One integer width. A 32-bit word holds four 8-bit values or two 16-bit ones.
struct Precision {
    size_t per_word;
    // Added to each value of a query, where the instruction wants one unsigned operand.
    int32_t query_offset;
    // Rounds `size` floats into `plain`, and the vector times -j into `turned`. Leaves the padding alone.
    Rounding (*round)(const float* x, size_t size, int32_t offset, void* plain, void* turned);
    // sums[r * atoms + i] = rows[r] . atom i, for an even `count` of rows. `panels` holds the atoms as
    // [atoms / lanes][words][lanes], and `start` the first value of each integer sum, as [stretch][atoms].
    void (*multiply)(const int32_t* panels, const int32_t* start, size_t atoms, size_t words,
                     const int32_t* rows, size_t count, float* sums);
};

// For each atom: its step, and its norm and residue times that step.
struct AtomScales {
    const float *step, *norm, *residue;
};

struct Isa {
    const char* name;
    size_t lanes;
    const Precision* coarse; // 8 bits; null where that is no faster than 16
    const Precision* fine;   // 16 bits
    // Writes an upper bound on each atom's score, in units of the query's step, and returns a value that
    // at least k scores reach. `scratch` has room for `atoms` floats.
    float (*bound)(const float* real, const float* imag, AtomScales scales, size_t atoms,
                   Rounding query, size_t k, float* upper, float* scratch);
    // Lists the atoms whose bound reaches `floor`, and returns their number.
    size_t (*shortlist)(const float* upper, size_t atoms, float floor, uint32_t* listed);
    // |a^H q| in float32.
    float (*score)(const float* atom, const float* query, size_t size);
};

extern const Isa PORTABLE, AVX2, AVX512;

// Throws std::invalid_argument unless this processor runs it.
const Isa& find_isa(const char* name);

} // namespace relaychart
