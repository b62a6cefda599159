// SPDX-License-Identifier: GPL-3.0-or-later
// Atoms rounded to integers and laid out for Precision::multiply.
#pragma once

#include "isa.h"

#include <algorithm>
#include <new>
#include <numeric>
#include <vector>

namespace relaychart {

template <typename T>
struct CacheAligned {
    using value_type = T;
    CacheAligned() = default;
    template <typename U>
    CacheAligned(const CacheAligned<U>&) {}
    T* allocate(size_t n) { return static_cast<T*>(::operator new(n * sizeof(T), std::align_val_t(64))); }
    void deallocate(T* p, size_t) { ::operator delete(p, std::align_val_t(64)); }
    bool operator==(const CacheAligned&) const { return true; }
    bool operator!=(const CacheAligned&) const { return false; }
};

template <typename T>
using Buffer = std::vector<T, CacheAligned<T>>;

inline size_t round_up(size_t n, size_t multiple) { return (n + multiple - 1) / multiple * multiple; }

struct Packed {
    const Precision& precision;
    const size_t atoms, words; // both padded
    Buffer<int32_t> panels, start;
    Buffer<float> step, norm, residue;

    // `values` holds `count` rows of `size` floats.
    Packed(const Precision& precision, size_t lanes, const float* values, size_t count, size_t size)
        : precision(precision),
          atoms(round_up(count, PAD)),
          words(round_up(size, PAD * precision.per_word) / precision.per_word),
          panels(atoms * words),
          start(atoms * round_up(words, STRETCH) / STRETCH),
          step(atoms),
          norm(atoms),
          residue(atoms)
    {
        Buffer<int32_t> row(words), unused(words);
        for (size_t i = 0; i < count; i++) {
            const Rounding rounding = precision.round(values + i * size, size, 0, row.data(), unused.data());
            if (rounding.step == 0)
                continue;
            step[i] = rounding.step;
            norm[i] = rounding.norm * rounding.step;
            residue[i] = rounding.residue * rounding.step;
            int32_t* column = &panels[i / lanes * lanes * words + i % lanes];
            for (size_t word = 0; word < words; word++)
                column[word * lanes] = row[word];
            if (precision.query_offset) {
                // Starting each sum here cancels the offset that queries carry.
                const int8_t* bytes = reinterpret_cast<const int8_t*>(row.data());
                for (size_t first = 0; first < size; first += 4 * STRETCH)
                    start[first / (4 * STRETCH) * atoms + i] =
                        -precision.query_offset * std::accumulate(bytes + first, bytes + std::min(size, first + 4 * STRETCH), 0);
            }
        }
    }

    AtomScales scales() const { return { step.data(), norm.data(), residue.data() }; }
};

} // namespace relaychart
