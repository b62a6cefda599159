// SPDX-License-Identifier: GPL-3.0-or-later
// The integer matrix product behind Precision::multiply, for any vector width.
//
// `Ops` gives the register types `Words` and `Floats`, `broadcast`, the multiply-add `dot`, and how many `panels` of
// atoms fit in the registers beside six rows of queries.
#pragma once

#include "isa.h"

namespace relaychart {
namespace {

struct Tile {
    const int32_t* panels;
    const int32_t* rows;
    const int32_t* start;
    float* sums;
    size_t atoms, words, depth;
    bool first; // stretch, so that `sums` is set and not added to
};

template <typename Ops, int Panels, int Rows>
void multiply_tile(const Tile& tile)
{
    using Words = typename Ops::Words;
    using Floats = typename Ops::Floats;
    constexpr size_t lanes = sizeof(Words) / 4;
    const size_t words = tile.words;
    Words sum[Rows][Panels];
#pragma GCC unroll 8
    for (int r = 0; r < Rows; r++)
#pragma GCC unroll 8
        for (int p = 0; p < Panels; p++)
            sum[r][p] = *reinterpret_cast<const Words*>(tile.start + p * lanes);
    const Words* atoms = reinterpret_cast<const Words*>(tile.panels);
    for (const int32_t *row = tile.rows, *end = row + tile.depth; row != end; row++, atoms++) {
        Words atom[Panels];
#pragma GCC unroll 8
        for (int p = 0; p < Panels; p++)
            atom[p] = atoms[p * words];
#pragma GCC unroll 8
        for (int r = 0; r < Rows; r++) {
            const Words query = Ops::broadcast(row[r * words]);
#pragma GCC unroll 8
            for (int p = 0; p < Panels; p++)
                sum[r][p] = Ops::dot(sum[r][p], query, atom[p]);
        }
    }
#pragma GCC unroll 8
    for (int r = 0; r < Rows; r++)
#pragma GCC unroll 8
        for (int p = 0; p < Panels; p++) {
            Floats& out = *reinterpret_cast<Floats*>(tile.sums + r * tile.atoms + p * lanes);
            out = __builtin_convertvector(sum[r][p], Floats) + (tile.first ? Floats{} : out);
        }
}

template <typename Ops, int Panels = Ops::panels>
void multiply_edge(const Tile& tile, size_t panels, size_t rows)
{
    if constexpr (Panels > 1)
        if (panels < Panels)
            return multiply_edge<Ops, Panels - 1>(tile, panels, rows);
    if (rows >= 6)
        multiply_tile<Ops, Panels, 6>(tile);
    else if (rows == 4)
        multiply_tile<Ops, Panels, 4>(tile);
    else
        multiply_tile<Ops, Panels, 2>(tile);
}

template <typename Ops>
void multiply(const int32_t* panels, const int32_t* start, size_t atoms, size_t words, const int32_t* rows,
              size_t count, float* sums)
{
    constexpr size_t lanes = sizeof(typename Ops::Words) / 4;
    for (size_t word = 0; word < words; word += STRETCH, start += atoms)
        for (size_t atom = 0; atom < atoms; atom += Ops::panels * lanes)
            for (size_t row = 0; row < count; row += 6) {
                const Tile tile = { panels + atom * words + word * lanes,
                                    rows + row * words + word,
                                    start + atom,
                                    sums + row * atoms + atom,
                                    atoms,
                                    words,
                                    words - word < STRETCH ? words - word : STRETCH,
                                    word == 0 };
                multiply_edge<Ops>(tile, (atoms - atom) / lanes, count - row);
            }
}

} // namespace
} // namespace relaychart
