// SPDX-License-Identifier: GPL-3.0-or-later
// The integer matrix product behind Precision::multiply, for any vector width.
//
// `Ops` gives the register type `Words`, `broadcast`, the multiply-add `dot`, and how many `panels` of
// atoms fit in the registers beside six rows of queries.
#pragma once

#include "isa.h"

namespace relaychart {
namespace {

struct Tile {
    const int32_t* panels;
    const int32_t* rows;
    const int32_t* start; // first values of the sums, `start_stride` apart from row to row
    int32_t* sums;
    size_t start_stride, atoms, words, depth;
};

template <typename Ops, int Panels, int Rows>
void multiply_tile(const Tile& tile)
{
    using Words = typename Ops::Words;
    constexpr size_t lanes = sizeof(Words) / 4;
    const size_t words = tile.words;
    Words sum[Rows][Panels];
#pragma GCC unroll 8
    for (int r = 0; r < Rows; r++)
#pragma GCC unroll 8
        for (int p = 0; p < Panels; p++)
            sum[r][p] = *reinterpret_cast<const Words*>(tile.start + r * tile.start_stride + p * lanes);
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
        for (int p = 0; p < Panels; p++)
            *reinterpret_cast<Words*>(tile.sums + r * tile.atoms + p * lanes) = sum[r][p];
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
              size_t count, int32_t* sums)
{
    constexpr size_t lanes = sizeof(typename Ops::Words) / 4;
    constexpr size_t stretch = 1024; // words at a time, so that long vectors work from the L2 cache
    for (size_t word = 0; word < words; word += stretch)
        for (size_t atom = 0; atom < atoms; atom += Ops::panels * lanes)
            for (size_t row = 0; row < count; row += 6) {
                int32_t* out = sums + row * atoms + atom;
                const Tile tile = { panels + atom * words + word * lanes,
                                    rows + row * words + word,
                                    word ? out : start + atom,
                                    out,
                                    word ? atoms : 0,
                                    atoms,
                                    words,
                                    words - word < stretch ? words - word : stretch };
                multiply_edge<Ops>(tile, (atoms - atom) / lanes, count - row);
            }
}

} // namespace
} // namespace relaychart
