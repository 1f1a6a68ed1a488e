// The submodule bucketwise._native.sampling. Its stub describes each name.
#include <nanobind/nanobind.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "arrays.hpp"
#include "common/budget.hpp"
#include "runtime/team.hpp"
#include "sampling/particles.hpp"

namespace bucketwise::sampling {

namespace {

std::span<const double> entries(const Array& table) { return {table.data(), table.size()}; }

struct Tables {
    Tables(std::vector<int> sizes_, Scopes scopes_, std::vector<Array> arrays_)
        : sizes(std::move(sizes_)), scopes(std::move(scopes_)), arrays(std::move(arrays_)) {}

    std::vector<int> sizes;
    Scopes scopes;
    std::vector<Array> arrays;
};

void make_layout(Layout* layout, const Tables& tables, std::vector<int> order, double most_entries) {
    new (layout) Layout(tables.sizes, tables.scopes, std::move(order), most_entries);
}

void make_proposal(MiniBuckets* proposal, const Tables& tables, const Layout& layout) {
    std::vector<Function> functions;
    for (std::size_t at = 0; at < tables.arrays.size(); ++at)
        functions.push_back(
            in_logarithms(tables.sizes, tables.scopes[at], entries(tables.arrays[at]), layout.scopes[at]));
    new (proposal) MiniBuckets(tables.sizes, std::move(functions), layout);
}

bool tighten(MiniBuckets& proposal, double seconds) {
    Budget budget(check_signals, seconds);
    return proposal.tighten([&] { return budget.left() > 0; });
}

void make_sampler(Sampler* sampler, MiniBuckets& proposal, const Scopes& scopes, const std::vector<Array>& tables,
                  bool marginals) {
    proposal.release_cavities();
    std::vector<Function> conditionals;
    for (std::size_t at = 0; at < tables.size(); ++at)
        conditionals.push_back(
            in_logarithms(proposal.sizes(), scopes[at], entries(tables[at]), {scopes[at].rbegin(), scopes[at].rend()}));
    new (sampler) Sampler(proposal, std::move(conditionals), marginals);
}

void check_particles(int particles) {
    if (particles < 1 || particles > MOST_PARTICLES) throw nb::value_error("too many or too few particles");
}

std::vector<double> find_anchors(Sampler& sampler, int particles, std::uint64_t seed, double seconds) {
    check_particles(particles);
    Budget budget(check_signals, seconds);
    return sampler.find_anchors(particles, seed, [&] { return budget.left() > 0; });
}

auto run(const Sampler& sampler, int particles, int sweeps, int anchor, const std::vector<std::uint64_t>& seeds,
         int threads, double seconds) {
    check_particles(particles);
    const std::size_t width = sampler.result_size();
    std::vector<double> results(seeds.size() * width);
    {
        nb::gil_scoped_release unlocked;
        Budget budget(check_signals, seconds);
        Team team(threads);
        const auto job = [&](std::int64_t task, int member) {
            Budget own = budget.part([] {});
            const auto proceed = [&] { return !team.failed() && (member == 0 ? budget : own).left() > 0; };
            const std::span<double> result(&results[task * width], width);
            if (!proceed() || !sampler.run({particles, sweeps, anchor}, seeds[task], result, proceed)) result[0] = NAN;
        };
        team.share(static_cast<std::int64_t>(seeds.size()), job, [&] { budget.left(); });
    }
    return to_numpy(std::move(results), {seeds.size(), width});
}

}  // namespace

void bind(nb::module_ module) {
    module.attr("MOST_PARTICLES") = MOST_PARTICLES;
    module.attr("MOST_ANCHORS") = MOST_ANCHORS;
    module.attr("DISTANCES") = DISTANCES;
    module.attr("COOLING_SWEEPS") = COOLING_SWEEPS;

    nb::class_<Tables>(module, "Tables").def(nb::init<std::vector<int>, Scopes, std::vector<Array>>());

    nb::class_<Layout>(module, "Layout")
        .def("__init__", make_layout)
        .def_ro("order", &Layout::order)
        .def_ro("most_entries", &Layout::most_entries)
        .def_ro("work", &Layout::work)
        .def_ro("entries", &Layout::entries)
        .def_ro("is_split", &Layout::is_split);

    nb::class_<MiniBuckets>(module, "MiniBuckets")
        .def("__init__", make_proposal)
        .def("tighten", tighten, nb::call_guard<nb::gil_scoped_release>())
        .def_prop_ro("bound", &MiniBuckets::bound);

    nb::class_<Sampler>(module, "Sampler")
        .def("__init__", make_sampler, nb::keep_alive<1, 2>())
        .def("find_anchors", find_anchors, nb::call_guard<nb::gil_scoped_release>())
        .def("run", run)
        .def_prop_ro("particle_bytes", &Sampler::particle_bytes)
        .def_prop_ro("result_size", &Sampler::result_size)
        .def("particle_reads", &Sampler::particle_reads);
}

}  // namespace bucketwise::sampling
