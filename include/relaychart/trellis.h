// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <array>
#include <cstddef>

namespace relaychart {

// The link's convolutional code: K = 7, rate 1/3, in octal 133, 171 and 165. With the newest bit lowest in
// the register, coded bit j is the parity of the register under POLYNOMIALS[j].
constexpr std::array<unsigned, 3> POLYNOMIALS = { 109, 79, 87 };

// The max-log BCJR algorithm, for a codeword that starts and ends with an empty register.
//
//     in    [steps][3]  an LLR for each coded bit: positive means 1, and 0 that the bit was not sent
//     out   [steps][4]  the extrinsic LLR of each coded bit, then the LLR of the step's input bit
//
// LLRs are rounded to 1/16 and limited to 31, and one that is not a number counts as 0. The trellis is cut
// into 16 overlapping pieces, which run side by side in the lanes of a vector. With `portable`, only the
// instructions of the oldest processors are used. The result is the same.
void bcjr(const float* in, size_t steps, float* out, bool portable);

} // namespace relaychart
