// bucketwise._native.vectors; vectors.pyi describes it.
#include <nanobind/stl/vector.h>

#include "arrays.hpp"
#include "vectors/pruner.hpp"

namespace bucketwise::vectors {

void bind(nb::module_ module) {
    nb::class_<Pruner>(module, "Pruner")
        .def("__init__",
             [](Pruner* self, const Grid<const double, 2>& vectors, double tolerance, double stake) {
                 if (vectors.shape(1) == 0) throw nb::value_error("a vector needs at least one state");
                 new (self) Pruner({vectors.data(), vectors.size()}, int(vectors.shape(1)), tolerance, stake);
             })
        .def("advance", &Pruner::advance, nb::call_guard<nb::gil_scoped_release>())
        .def_prop_ro("is_done", &Pruner::is_done)
        .def_ro("kept", &Pruner::kept);
}

}  // namespace bucketwise::vectors
