// SPDX-License-Identifier: GPL-3.0-or-later
// With alpha the best metric of a path from the start to a state, beta that from a state to the end, and gamma
// the sum of the LLRs of the 1s on a branch,
//
//     LLR of a bit = max(alpha + gamma + beta) over the branches where it is 1, less the same where it is 0
#include <relaychart/trellis.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <memory>

#define INLINE inline __attribute__((always_inline))

namespace relaychart {
namespace {

constexpr unsigned STATES = 64, BITS = POLYNOMIALS.size(), LABELS = 1 << BITS;
constexpr size_t LANES = 16;
// Steps that a piece runs before its own, in each direction. Paths have merged by then, even at rate 5/6.
constexpr size_t OVERLAP = 96;
// Any state is 6 steps from any other, so metrics stay within 6 * 3 * LIMIT, and their sums within int16.
constexpr float UNITS_A_NAT = 16, LIMIT = 31 * UNITS_A_NAT;

typedef int16_t Lanes __attribute__((vector_size(2 * LANES), aligned(2 * LANES)));
struct alignas(Lanes) Metrics { Lanes of[STATES]; };
struct alignas(Lanes) Step { Lanes llr[BITS]; };
struct alignas(Lanes) Gammas { Lanes of[LABELS]; };

INLINE Lanes best(const Lanes& a, const Lanes& b) { return a > b ? a : b; }

// A branch is the register: the state before it is branch / 2, the one after it branch % STATES.
constexpr unsigned label(unsigned branch)
{
    unsigned bits = 0;
    for (unsigned j = 0; j < BITS; j++)
        bits |= __builtin_parity(branch & POLYNOMIALS[j]) << j;
    return bits;
}

// `offset` is taken off each, which keeps the path metrics near zero.
INLINE Gammas gammas(const Step& step, const Lanes& offset)
{
    Gammas gamma;
    gamma.of[0] = -offset;
#pragma GCC unroll 8
    for (unsigned bits = 1; bits < LABELS; bits++)
        gamma.of[bits] = gamma.of[bits & (bits - 1)] + step.llr[__builtin_ctz(bits)];
    return gamma;
}

INLINE void forward(const Metrics& before, const Step& step, Metrics& after)
{
    const Gammas gamma = gammas(step, before.of[0]);
#pragma GCC unroll 64
    for (unsigned state = 0; state < STATES; state++)
        after.of[state] = best(before.of[state / 2] + gamma.of[label(state)],
                               before.of[(state + STATES) / 2] + gamma.of[label(state + STATES)]);
}

INLINE void backward(const Metrics& after, const Step& step, Metrics& before)
{
    const Gammas gamma = gammas(step, after.of[0]);
#pragma GCC unroll 64
    for (unsigned state = 0; state < STATES; state++)
        before.of[state] = best(after.of[2 * state % STATES] + gamma.of[label(2 * state)],
                                after.of[(2 * state + 1) % STATES] + gamma.of[label(2 * state + 1)]);
}

INLINE void soft_output(const Metrics& alpha, const Step& step, const Metrics& beta, Lanes* out)
{
    const Lanes lowest = Lanes{} + int16_t(INT16_MIN);
    Lanes by_label[2 * LABELS]; // The input bit is the highest of these labels.
    std::fill_n(by_label, 2 * LABELS, lowest);
#pragma GCC unroll 128
    for (unsigned branch = 0; branch < 2 * STATES; branch++) {
        Lanes& kept = by_label[label(branch) + LABELS * (branch & 1)];
        kept = best(kept, alpha.of[branch / 2] + beta.of[branch % STATES]);
    }
    const Gammas gamma = gammas(step, Lanes{});
#pragma GCC unroll 4
    for (unsigned j = 0; j <= BITS; j++) {
        Lanes by_value[2] = { lowest, lowest };
#pragma GCC unroll 16
        for (unsigned bits = 0; bits < 2 * LABELS; bits++)
            by_value[bits >> j & 1] = best(by_value[bits >> j & 1], by_label[bits] + gamma.of[bits % LABELS]);
        out[j] = by_value[1] - by_value[0] - (j < BITS ? step.llr[j] : Lanes{});
    }
}

INLINE int16_t rounded(float llr)
{
    const float units = std::isnan(llr) ? 0 : std::clamp(llr * UNITS_A_NAT, -LIMIT, LIMIT);
    return int16_t(units + std::copysign(0.5f, units));
}

INLINE void decode(const float* in, size_t steps, float* out)
{
    const size_t piece = (steps + LANES - 1) / LANES, span = piece + 2 * OVERLAP;
    const std::unique_ptr<Step[]> input(new Step[span]);
    for (size_t t = 0; t < span; t++)
        for (size_t lane = 0; lane < LANES; lane++) {
            // Before and after the codeword come certain zeros, which hold the register empty.
            const size_t step = lane * piece + t - OVERLAP;
            for (unsigned j = 0; j < BITS; j++)
                input[t].llr[j][lane] = step < steps ? rounded(in[step * BITS + j]) : int16_t(-LIMIT);
        }

    const std::unique_ptr<Metrics[]> alpha(new Metrics[OVERLAP + piece]);
    alpha[0] = {};
    for (size_t t = 0; t + 1 < OVERLAP + piece; t++)
        forward(alpha[t], input[t], alpha[t + 1]);

    Metrics beta[2] = {};
    for (size_t t = span - 1; t >= OVERLAP; t--) {
        if (t < OVERLAP + piece) {
            Lanes llr[BITS + 1];
            soft_output(alpha[t], input[t], beta[t % 2], llr);
            for (size_t lane = 0, step = t - OVERLAP; lane < LANES && step < steps; lane++, step += piece)
                for (unsigned j = 0; j <= BITS; j++)
                    out[step * (BITS + 1) + j] = llr[j][lane] / UNITS_A_NAT;
        }
        backward(beta[t % 2], input[t], beta[(t + 1) % 2]);
    }
}

#ifdef RELAYCHART_X86
__attribute__((target("avx2"))) void decode_avx2(const float* in, size_t steps, float* out) { decode(in, steps, out); }
#endif

} // namespace

void bcjr(const float* in, size_t steps, float* out, [[maybe_unused]] bool portable)
{
#ifdef RELAYCHART_X86
    if (!portable && __builtin_cpu_supports("avx2"))
        return decode_avx2(in, steps, out);
#endif
    decode(in, steps, out);
}

} // namespace relaychart
