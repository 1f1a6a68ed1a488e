#include "counting/solutions.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace bucketwise::counting {

namespace {

bool is_possible(Sat& sat, Literal literal) { return sat.assume(literal) && sat.solve() == Verdict::satisfiable; }

// One step of a path in the tree of assignments.
struct Link {
    int before;
    Literal literal;
};

struct Particle {
    int link;  // the last of its path, or -1
    Real weight;
};

// Keeps the solver's assumptions at one path of the tree, and changes only the end in which the next differs.
class Paths {
public:
    explicit Paths(Sat& sat) : sat_(sat) {}

    int extended(int link, Literal literal) { return links_.push_back({link, literal}), int(links_.size()) - 1; }

    // A link has a higher number than those before it.
    void go_to(int link) {
        std::vector<int> wanted;
        for (; link != (assumed_.empty() ? -1 : assumed_.back());) {
            if (!assumed_.empty() && assumed_.back() > link) assumed_.pop_back();
            else wanted.push_back(std::exchange(link, links_[link].before));
        }
        sat_.backtrack(int(assumed_.size()));
        for (; !wanted.empty(); wanted.pop_back())
            assumed_.push_back(wanted.back()), sat_.assume(links_[wanted.back()].literal);
    }

private:
    Sat& sat_;
    std::vector<Link> links_;
    std::vector<int> assumed_;
};

// Resampling in which a particle that outweighs the threshold stays as it is (Fearnhead and Clifford 2003).
void thin(std::vector<Particle>& particles, int population, ordering::Random& random) {
    Real total;
    for (const Particle& particle : particles) total.add(particle.weight);
    std::vector<double> shares;
    for (const Particle& particle : particles) shares.push_back(particle.weight.over(total));
    std::ranges::sort(shares);
    std::vector<double> sums(shares.size());
    std::partial_sum(shares.begin(), shares.end(), sums.begin());
    std::size_t last = shares.size() - 1;
    for (; population > 1 && sums[last - 1] > 0 && shares[last] >= sums[last] / population; --last) --population;
    const Real threshold = total * (sums[last] / population);

    // Neighbours contend for a place two at a time (Deville and Tille 1998). Taking every other one would keep only
    // one value of the last variable.
    std::vector<char> is_kept(particles.size());
    std::size_t held = 0;
    double chance = 0;  // of the held one
    for (std::size_t at = 0; at < particles.size(); ++at) {
        const double own = particles[at].weight.over(threshold);
        if ((is_kept[at] = own >= 1)) continue;
        particles[at].weight = threshold;
        if ((chance += own) < 1) {
            if (random.uniform() * chance < own) held = at;
        } else {
            is_kept[random.uniform() * (2 - chance) < 1 - own ? std::exchange(held, at) : at] = true;
            chance -= 1;
        }
    }
    if (random.uniform() < chance) is_kept[held] = true;
    std::erase_if(particles, [&](const Particle& particle) { return !is_kept[&particle - particles.data()]; });
}

}  // namespace

bool Listing::next() {
    bool is_found = !std::exchange(has_begun_, true) && sat_.solve() == Verdict::satisfiable;
    while (!is_found && !decisions_.empty()) {
        sat_.backtrack(int(decisions_.size()) - 1);
        Decision& last = decisions_.back();
        if (std::exchange(last.is_second, true)) decisions_.pop_back();
        else is_found = is_possible(sat_, negation(last.literal));
    }
    const int first = decisions_.empty() ? 0 : variable_of(decisions_.back().literal);
    for (int variable = first; is_found && variable < formula_.variables(); ++variable) {
        if (!formula_.counted[variable] || !sat_.is_open(variable)) continue;
        decisions_.push_back({sat_.in_model(variable), false});
        sat_.assume(sat_.in_model(variable));
    }
    return is_found;
}

void complete(Sat& sat, const Draws& draws, std::int64_t draw) {
    sat.backtrack(0);
    for (int variable = 0; variable < draws.variables; ++variable)
        if (const int bit = draws.values[draw * draws.variables + variable];
            bit != Draws::UNSET && sat.is_open(variable))
            sat.assume(positive(variable) ^ bit);
    sat.solve();
}

Real estimate(const Formula& formula, Sat& sat, std::span<const int> order, int population, ordering::Random& random,
              bool& is_exact) {
    std::vector<int> places(formula.variables());
    for (int at = 0; int variable : order) places[variable] = at++;
    std::vector<std::vector<const SoftClause*>> closed(order.size());  // by the place of their last variable
    std::vector<Particle> particles{{-1, formula.constant<Real>()}}, longer;
    for (const SoftClause& clause : formula.soft) {
        const auto place = [&](Literal literal) { return places[variable_of(literal)]; };
        if (!clause.literals.empty()) closed[place(std::ranges::max(clause.literals, {}, place))].push_back(&clause);
    }

    Paths paths(sat);
    is_exact = true;
    for (int variable : order) {
        longer.clear();
        for (const Particle& particle : particles) {
            for (Literal literal : {positive(variable), negation(positive(variable))}) {
                paths.go_to(particle.link);
                const bool is_forced = sat.holds(literal);
                if (!is_forced && !is_possible(sat, literal)) continue;
                // Even a forced literal joins the path, since the clause that forces it may be forgotten.
                longer.push_back({paths.extended(particle.link, literal), particle.weight});
                for (const SoftClause* clause : closed[places[variable]])
                    if (std::ranges::none_of(clause->literals, [&](Literal each) { return sat.holds(each); }))
                        longer.back().weight.multiply(clause->weight);
                if (is_forced) break;
            }
        }
        particles.swap(longer);
        if (std::ssize(particles) > population) thin(particles, population, random), is_exact = false;
    }
    sat.backtrack(0);
    Real total;
    for (const Particle& particle : particles) total.add(particle.weight);
    return total;
}

}  // namespace bucketwise::counting
