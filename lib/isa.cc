// SPDX-License-Identifier: GPL-3.0-or-later
// The choice of instruction set, made at run time.
#include "isa.h"

#include <relaychart/dictionary.h>

#include <stdexcept>

namespace relaychart {
namespace {

std::vector<const Isa*> supported()
{
    std::vector<const Isa*> found;
#ifdef RELAYCHART_X86
    if (__builtin_cpu_supports("avx512vnni") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq"))
        found.push_back(&AVX512);
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        found.push_back(&AVX2);
#endif
    found.push_back(&PORTABLE);
    return found;
}

} // namespace

std::vector<std::string> instruction_sets()
{
    std::vector<std::string> names;
    for (const Isa* isa : supported())
        names.push_back(isa->name);
    return names;
}

const Isa& find_isa(const char* name)
{
    for (const Isa* isa : supported())
        if (std::string(isa->name) == name)
            return *isa;
    throw std::invalid_argument(std::string("this processor doesn't run ") + name);
}

} // namespace relaychart
