// bucketwise._native.device; device.pyi describes it.
#include <nanobind/nanobind.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "device/launches.hpp"
#include "runtime/executable.hpp"

namespace bucketwise::device {

namespace nb = nanobind;

void bind(nb::module_ module) {
    module.attr("SOURCE") =
#include "device_source.inc"
        ;
    module.attr("BLOCK") = BLOCK;
    module.attr("RESIDENT_BLOCKS") = RESIDENT_BLOCKS;
    module.attr("COUNTERS_BYTES") = sizeof(Counters);

    nb::class_<KernelCall>(module, "KernelCall")
        .def_ro("listed", &KernelCall::listed)
        .def_ro("steps", &KernelCall::steps)
        .def_ro("tickets", &KernelCall::tickets);

    nb::class_<MatrixProduct>(module, "MatrixProduct")
        .def_ro("tables", &MatrixProduct::tables)
        .def_prop_ro("sizes", [](const MatrixProduct& self) {
            return std::array{self.batch, self.m, self.n, self.k};
        });

    module.def("plan_calls", [](const Executable& executable, Domain domain, int blocks, int threads) {
        Calls calls = plan_calls(executable.program, domain, blocks, threads);
        return nb::make_tuple(nb::bytes(calls.words.data(), calls.words.size() * sizeof(Word)),
                              std::move(calls.stretches));
    });
}

}  // namespace bucketwise::device
