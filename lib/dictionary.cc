// SPDX-License-Identifier: GPL-3.0-or-later
// The search: bound every score in integers, then score the few atoms that could be among the best.
#include "packed.h"

#include <relaychart/dictionary.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <future>
#include <mutex>
#include <numeric>
#include <optional>

namespace relaychart {
namespace {

constexpr size_t MAX_TILE = 48;               // queries that share one pass over the atoms
constexpr size_t MAX_TILE_ITEMS = 1 << 21;    // bounds the scratch memory of a thread
constexpr size_t MIN_THREAD_WORK = 1 << 24;   // products that repay the start of a thread

// A score and an atom in one integer: larger for a better score and, in a tie, for a lower index.
struct Ranked {
    uint64_t key;
    Ranked() = default;
    Ranked(float score, uint32_t atom)
    {
        uint32_t bits;
        std::memcpy(&bits, &score, 4);
        key = uint64_t(bits) << 32 | ~atom;
    }
    uint32_t atom() const { return ~uint32_t(key); }
    float score() const
    {
        const uint32_t bits = key >> 32;
        float score;
        std::memcpy(&score, &bits, 4);
        return score;
    }
    bool operator<(Ranked other) const { return key < other.key; }
};

struct Scratch {
    Buffer<int32_t> rows;
    Buffer<float> sums, upper, groups;
    Buffer<uint32_t> listed;
    Buffer<Ranked> candidates, best;
    Rounding roundings[MAX_TILE];
};

template <typename T>
T* room(Buffer<T>& buffer, size_t size)
{
    if (buffer.size() < size)
        buffer.resize(size);
    return buffer.data();
}

struct Job {
    const float* queries;
    size_t rows, k;
    int64_t* index;
    float* score;
};

} // namespace

struct Dictionary::Impl {
    const Isa& isa;
    const size_t count, size; // size in floats
    const Buffer<float> values;
    const Packed first;
    std::optional<Packed> second;
    std::once_flag second_packed;

    Impl(const Isa& isa, const float* atoms, size_t count, size_t size)
        : isa(isa),
          count(count),
          size(size),
          values(atoms, atoms + count * size),
          first(isa.coarse ? *isa.coarse : *isa.fine, isa.lanes, atoms, count, size)
    {
    }

    const Packed& fine()
    {
        std::call_once(second_packed, [&] { second.emplace(*isa.fine, isa.lanes, values.data(), count, size); });
        return *second;
    }

    // Scores the listed atoms, the most promising first, until no bound reaches the k-th best score.
    // Returns how many it scored.
    size_t rescore(const float* query, float step, size_t listed, size_t k, Scratch& scratch) const
    {
        Ranked *candidates = room(scratch.candidates, listed), *best = room(scratch.best, k + 1);
        for (size_t i = 0; i < listed; i++)
            candidates[i] = Ranked(scratch.upper[scratch.listed[i]], scratch.listed[i]);
        std::sort(candidates, candidates + listed, [](Ranked a, Ranked b) { return b < a; });
        size_t scored = 0;
        for (; scored < listed; scored++) {
            if (scored >= k && candidates[scored].score() * step < best[k - 1].score())
                break;
            const uint32_t atom = candidates[scored].atom();
            const Ranked exact(isa.score(&values[atom * size], query, size), atom);
            size_t place = std::min(scored, k);
            for (; place && best[place - 1] < exact; place--)
                best[place] = best[place - 1];
            best[place] = exact;
        }
        return scored;
    }

    // Answers the job's queries in order, and returns how many it answered. It stops early once more
    // than `allowance` atoms a query have needed a float32 score.
    size_t search(const Packed& packed, const Job& job, size_t allowance, Scratch& scratch) const
    {
        const size_t words = packed.words, atoms = packed.atoms, k = job.k;
        int32_t* rows = room(scratch.rows, 2 * job.rows * words);
        float* sums = room(scratch.sums, 2 * job.rows * atoms);
        float *upper = room(scratch.upper, atoms), *groups = room(scratch.groups, atoms);
        uint32_t* listed = room(scratch.listed, atoms);
        for (size_t q = 0; q < job.rows; q++) {
            int32_t* plain = rows + 2 * q * words;
            const Rounding rounding = packed.precision.round(job.queries + q * size, size,
                                                             packed.precision.query_offset, plain, plain + words);
            if (!(rounding.step > 0))
                std::fill_n(plain, 2 * words, 0);
            scratch.roundings[q] = rounding;
        }
        packed.precision.multiply(packed.panels.data(), packed.start.data(), atoms, words, rows, 2 * job.rows, sums);

        size_t scored = 0;
        for (size_t q = 0; q < job.rows; q++) {
            const Rounding rounding = scratch.roundings[q];
            int64_t* index = job.index + q * k;
            float* score = job.score + q * k;
            if (!(rounding.step > 0)) {
                std::iota(index, index + k, 0);
                std::fill_n(score, k, rounding.step);
                continue;
            }
            const float* real = sums + 2 * q * atoms;
            const float floor = isa.bound(real, real + atoms, packed.scales(), atoms, rounding, k, upper, groups);
            size_t found = isa.shortlist(upper, atoms, floor, listed);
            while (listed[found - 1] >= count) // padding
                found--;
            // About half of a shortlist gets scored. A few queries' grace keeps one odd query from deciding.
            if (scored + found / 2 > allowance * std::min(q + 8, job.rows + 1))
                return q;
            scored += rescore(job.queries + q * size, rounding.step, found, k, scratch);
            for (size_t i = 0; i < k; i++) {
                index[i] = scratch.best[i].atom();
                score[i] = scratch.best[i].score();
            }
        }
        return job.rows;
    }

    Job slice(const Job& job, size_t from, size_t rows) const
    {
        return { job.queries + from * size, std::min(rows, job.rows - from), job.k, job.index + from * job.k,
                 job.score + from * job.k };
    }

    // Takes tiles of queries until none is left. Where 8 bits separate the atoms too poorly, as for long
    // unstructured vectors, it goes on with 16.
    void work(const Job& job, size_t tile, std::atomic<size_t>& next)
    {
        thread_local Scratch scratch;
        const Packed* packed = &first;
        for (size_t from; (from = next.fetch_add(tile)) < job.rows;) {
            const Job part = slice(job, from, tile);
            const bool coarse = &packed->precision == isa.coarse;
            const size_t answered = search(*packed, part, coarse ? count / 16 + 2 * job.k : count, scratch);
            if (answered < part.rows) {
                packed = &fine();
                search(*packed, slice(part, answered, tile), count, scratch);
            }
        }
    }
};

Dictionary::Dictionary(const Complex* atoms, size_t count, size_t length, const std::string& instruction_set)
    : impl_(new Impl(find_isa(instruction_set.c_str()), reinterpret_cast<const float*>(atoms), count, 2 * length))
{
}

Dictionary::~Dictionary() = default;

size_t Dictionary::count() const { return impl_->count; }

size_t Dictionary::length() const { return impl_->size / 2; }

void Dictionary::top_k(const Complex* queries, size_t rows, size_t k, size_t threads, int64_t* index,
                       float* score) const
{
    const Job job = { reinterpret_cast<const float*>(queries), rows, k, index, score };
    threads = std::max<size_t>(1, std::min({ threads, rows, rows * count() * length() / MIN_THREAD_WORK }));
    const size_t largest = std::min(MAX_TILE, MAX_TILE_ITEMS / std::max(count(), length()));
    const size_t tile = std::max<size_t>(1, std::min(largest, (rows + threads - 1) / threads));
    std::atomic<size_t> next(0);
    std::vector<std::future<void>> others;
    for (size_t thread = 1; thread < threads; thread++)
        others.push_back(std::async(std::launch::async, [&] { impl_->work(job, tile, next); }));
    impl_->work(job, tile, next);
    for (auto& other : others)
        other.get();
}

} // namespace relaychart
