// SPDX-License-Identifier: GPL-3.0-or-later
// relaychart._kernel. Users' messages come from chart/dictionary.py; the checks here keep memory safe.
#include <relaychart/dictionary.h>
#include <relaychart/trellis.h>

#include <pybind11/complex.h>
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

namespace py = pybind11;
using relaychart::Dictionary;
using Matrix = py::array_t<Dictionary::Complex, py::array::c_style>;

namespace {

std::unique_ptr<Dictionary> pack(const Matrix& atoms, const std::string& instruction_set)
{
    if (atoms.ndim() != 2 || atoms.size() == 0)
        throw py::value_error("atoms must be a matrix that isn't empty");
    py::gil_scoped_release released;
    return std::make_unique<Dictionary>(atoms.data(), atoms.shape(0), atoms.shape(1), instruction_set);
}

py::tuple top_k(const Dictionary& dictionary, const Matrix& queries, size_t k, size_t threads)
{
    if (queries.ndim() != 2 || size_t(queries.shape(1)) != dictionary.length() || k < 1 || k > dictionary.count())
        throw py::value_error("the queries or k don't fit the dictionary");
    const size_t rows = queries.shape(0);
    py::array_t<int64_t> index({ rows, k });
    py::array_t<float> score({ rows, k });
    {
        py::gil_scoped_release released;
        dictionary.top_k(queries.data(), rows, k, threads, index.mutable_data(), score.mutable_data());
    }
    return py::make_tuple(index, score);
}

py::array_t<float> bcjr(const py::array_t<float, py::array::c_style>& llr, bool portable)
{
    constexpr size_t bits = relaychart::POLYNOMIALS.size();
    if (llr.ndim() != 2 || llr.size() == 0 || size_t(llr.shape(1)) != bits)
        throw py::value_error("the LLRs must be [steps, 3], with at least one step");
    const size_t steps = llr.shape(0);
    py::array_t<float> out({ steps, bits + 1 });
    {
        py::gil_scoped_release released;
        relaychart::bcjr(llr.data(), steps, out.mutable_data(), portable);
    }
    return out;
}

} // namespace

PYBIND11_MODULE(_kernel, module)
{
    module.def("instruction_sets", relaychart::instruction_sets);
    py::class_<Dictionary>(module, "Dictionary").def(py::init(&pack)).def("top_k", top_k);
    module.attr("POLYNOMIALS") = relaychart::POLYNOMIALS;
    module.def("bcjr", bcjr, py::arg("llr"), py::arg("portable") = false);
}
