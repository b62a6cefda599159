// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <complex>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace relaychart {

// Names of the instruction sets that this processor runs, fastest first.
std::vector<std::string> instruction_sets();

// Finds, for each query q, the k atoms a with the largest |a^H q|.
//
// The result is that of a float32 search of every atom, apart from ties within rounding. It costs less
// because most of the work is in integers: with a = a' + e and q = q' + f, where a' and q' are rounded,
//
//     | |a^H q| - |a'^H q'| |  <=  |e| |q| + |a'| |f|        (Cauchy-Schwarz)
//
// so only atoms whose upper bound reaches the k-th best score are scored in float32.
class Dictionary {
public:
    using Complex = std::complex<float>;

    // Copies `count` finite rows of `length` values. Both are at least 1, and length is at most 2^20.
    Dictionary(const Complex* atoms, size_t count, size_t length, const std::string& instruction_set);
    ~Dictionary();

    size_t count() const;
    size_t length() const;

    // Writes `rows` x `k` results, best first, the lower index first in a tie; 1 <= k <= count().
    // A query that isn't finite gets atoms 0 to k - 1 with NaN scores. Safe to call from many threads.
    void top_k(const Complex* queries, size_t rows, size_t k, size_t threads, int64_t* index,
               float* score) const;

private:
    struct Impl;
    std::unique_ptr<Impl> impl_;
};

} // namespace relaychart
